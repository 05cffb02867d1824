# Links DuckDB's prebuilt library. Plain `cargo` compiles DuckDB instead, which takes about an hour.
DUCKDB := $(CURDIR)/target/duckdb
export DUCKDB_LIB_DIR := $(DUCKDB)
CARGO_FLAGS := --locked --no-default-features

.PHONY: build demo test lint

build: $(DUCKDB)/ready
	cargo build --release $(CARGO_FLAGS)

demo: build
	@scripts/demo

test: $(DUCKDB)/ready
	cargo test $(CARGO_FLAGS) --no-run
	scripts/with-servers cargo test $(CARGO_FLAGS) --no-fail-fast -- $(TESTS)

lint: $(DUCKDB)/ready
	cargo fmt --check
	cargo clippy --all-targets $(CARGO_FLAGS) -- -D warnings
	shellcheck .ci/run scripts/*

$(DUCKDB)/ready: scripts/duckdb-lib
	scripts/duckdb-lib "$(DUCKDB)"
	touch "$@"
