# Links DuckDB's prebuilt library. Plain `cargo` compiles DuckDB instead, which takes about an hour.
DUCKDB := $(CURDIR)/target/duckdb
export DUCKDB_LIB_DIR := $(DUCKDB)
# The examples in the library's docs are built outside the target folder.
export RUSTDOCFLAGS := -C link-arg=-Wl,-rpath,$(DUCKDB)
# `make build FEATURES=spark` adds Spark Connect, and needs protoc.
CARGO_FLAGS = --locked --no-default-features --features "$(LAKE) $(FEATURES)"
LAKE := lake
PYTHON := $(CURDIR)/target/python
BENCH_TOOLS := tpchgen-cli==4.0.0 duckdb==2.0.1 psycopg2-binary reladiff==0.6.0 datacompy==1.1.0 compara==0.6.0 deltalake==1.8.0 \
	polars==1.44.2 fastexcel==0.22.0 xlsxwriter==3.3.8
PREFIX ?= /usr/local
RELEASE = proofload-$(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)-$(shell uname -sm | tr 'A-Z ' 'a-z-')

.PHONY: build demo install dist test-tools test test-migrators test-spark lint bench bench-spark

build: $(DUCKDB)/ready
	cargo build --release $(CARGO_FLAGS)

# The example needs no lake tables, whose libraries take minutes to build.
demo: LAKE :=
demo: build
	@rm -rf target/demo
	@target/release/reconcile example target/demo

# Only some shells expand the ~ in PREFIX=~/.local.
install: build
	scripts/lay-out "$(DESTDIR)$(PREFIX:~%=$(HOME)%)"

dist: build
	rm -rf target/dist
	scripts/lay-out target/dist/$(RELEASE)
	tar -czf target/dist/$(RELEASE).tar.gz -C target/dist $(RELEASE)

# The programs that write the tests' lake tables and exports, and the client that checks their warehouse.
test-tools:
	scripts/python-tools $(PYTHON)/dlt 'dlt[postgres,deltalake,sql-database]==1.31.0' pymongo
	scripts/python-tools $(PYTHON)/lake deltalake==1.8.0 pysail==0.7.2 pyspark-client==4.2.0 \
		'pyiceberg[sql-sqlite,pyiceberg-core]==0.12.0' databricks-sdk==0.180.0 \
		openpyxl==3.1.5 xlsxwriter==3.3.8 'fastavro[codecs]==1.16.0'

test: $(DUCKDB)/ready test-tools
	cargo test $(CARGO_FLAGS) --no-run
	scripts/with-servers cargo test $(CARGO_FLAGS) --no-fail-fast -- $(TESTS)

target/mongosh/node_modules:
	npm install --silent --no-audit --no-fund --omit=optional --ignore-scripts --prefix target/mongosh mongosh@2.12.0

# Needs pgloader, MariaDB's server and npm.
test-migrators: $(DUCKDB)/ready test-tools target/mongosh/node_modules
	scripts/python-tools $(PYTHON)/migrators mongopg-migrate==0.2.0
	cargo test $(CARGO_FLAGS) --no-run
	PATH="$$PATH:$(PYTHON)/migrators/bin" SERVERS="postgres mongodb mongodb_one mariadb" \
		scripts/with-servers cargo test $(CARGO_FLAGS) --test main -- --ignored migrators:: repair_documents:: mysql_setups::

# Needs Java 17. On Debian, scripts/packages gets protoc and PostgreSQL's JDBC driver.
WITH_SPARK = SPARK_HOME="$$($(PYTHON)/spark/bin/python $(PYTHON)/spark/bin/find_spark_home.py)" scripts/with-servers
test-spark bench-spark: FEATURES := spark
test-spark: $(DUCKDB)/ready test-tools $(PYTHON)/spark/packages
	cargo test $(CARGO_FLAGS) --test spark --no-run
	SERVERS="postgres mongodb mysql spark warehouse" $(WITH_SPARK) cargo test $(CARGO_FLAGS) --test spark -- $(TESTS)

# The client only waits, so an unoptimised build measures the same.
bench-spark: $(DUCKDB)/ready $(PYTHON)/spark/packages
	cargo build $(CARGO_FLAGS)
	scripts/python-tools $(PYTHON)/bench $(BENCH_TOOLS)
	SERVERS=spark SPARK_MB=4096 SPARK_PARTITIONS=16 $(WITH_SPARK) $(PYTHON)/bench/bin/python -B bench/spark.py

$(PYTHON)/spark/packages:
	scripts/packages protobuf-compiler libprotobuf-dev libpostgresql-jdbc-java
	scripts/python-tools $(PYTHON)/spark pyspark==4.3.0

lint: $(DUCKDB)/ready
	cargo fmt --check
	cargo clippy --all-targets $(CARGO_FLAGS) -- -D warnings
	@# The build of `make demo` has to be free of the compiler's warnings too.
	cargo clippy --locked --no-default-features -- -D warnings -A clippy::all
	shellcheck .ci/run scripts/*
	scripts/python-tools $(PYTHON)/lint ruff==0.17.8 mypy==2.5.0
	$(PYTHON)/lint/bin/ruff check --config bench/ruff.toml bench tests/*.py
	$(PYTHON)/lint/bin/ruff format --config bench/ruff.toml --check bench tests/*.py
	$(PYTHON)/lint/bin/mypy --strict --cache-dir $(PYTHON)/mypy bench

# `make bench PARTS="postgres parquet"` runs only those.
bench: build
	scripts/python-tools $(PYTHON)/bench $(BENCH_TOOLS)
	scripts/python-tools $(PYTHON)/dvt google-pso-data-validator==8.10.1
	SERVERS="postgres mongodb mysql" POSTGRES_BUFFERS=1GB MONGODB_CACHE_GB=1 \
		scripts/with-servers $(PYTHON)/bench/bin/python -B bench/run.py $(PARTS)

$(DUCKDB)/ready: scripts/duckdb-lib
	scripts/duckdb-lib "$(DUCKDB)"
	touch "$@"
