# The example that `make run` copies into demo/. Relative paths start at this file.
data_dir: data

sources:
  - id: quality
    type: folder
    path: documents
    readers: [group:staff]
    rules:
      - {match: "Legal/**", readers: [group:legal]}
  - id: erp
    type: sql
    connection: Driver={SQLite3};Database=orders.db
    readers: [group:staff]
    tables:
      - {name: orders, path: "{number}"}
