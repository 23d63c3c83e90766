# The example that `make run` copies into demo/. Relative paths start at this file.
data_dir: data

sources:
  - id: quality
    type: folder
    path: documents
    readers: [group:staff]
    rules:
      - {match: "Legal/**", readers: [group:legal]}
