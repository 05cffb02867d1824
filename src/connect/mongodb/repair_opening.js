// Each change has the document that was seen and the one that is wanted, in canonical Extended
// JSON. Either is null where there is none. Nothing is written before the last line.
const changes = [];

function change(collection, seen, wanted) {
  const read = (document) => document && EJSON.deserialize(document, { relaxed: false });
  changes.push({ collection, seen: read(seen), wanted: read(wanted) });
}

// The server's own equality would take 1 for 1.0, so documents are compared by their spelling.
function check(database, { collection, seen, wanted }) {
  const spell = (document) => EJSON.stringify(document, null, 0, { relaxed: false });
  const id = (seen ?? wanted)._id;
  const exactly = { promoteValues: false, bsonRegExp: true };
  const found = database.getCollection(collection).findOne({ _id: { $eq: id } }, {}, exactly);
  if (spell(found) !== spell(seen)) {
    throw new Error(`${collection}: the document ${spell(id)} is no longer as it was seen`);
  }
}

function write(database, { collection, seen, wanted }) {
  const documents = database.getCollection(collection);
  if (seen === null) {
    documents.insertOne(wanted);
  } else if (wanted === null) {
    documents.deleteOne({ _id: { $eq: seen._id } });
  } else {
    documents.replaceOne({ _id: { $eq: seen._id } }, wanted);
  }
}

function apply() {
  // An insert would create its collection, also in the wrong database.
  const existing = db.getCollectionNames();
  const lost = changes.find((each) => !existing.includes(each.collection));
  if (lost) {
    throw new Error(`the database ${db.getName()} has no collection ${lost.collection}`);
  }
  const hello = db.hello();
  const session = db.getMongo().startSession();
  const database = session.getDatabase(db.getName());
  // A server that stands alone has no transactions.
  const isAtomic = hello.setName !== undefined || hello.msg === "isdbgrid";
  if (isAtomic) {
    session.startTransaction({ writeConcern: { w: "majority" } });
  }
  try {
    for (const each of changes) {
      check(database, each);
    }
    for (const each of changes) {
      write(database, each);
    }
    if (isAtomic) {
      session.commitTransaction();
    }
  } finally {
    // This rolls back a transaction that was not committed.
    session.endSession();
  }
}
