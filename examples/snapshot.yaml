# landfall load examples/snapshot.yaml
name: snapshot
notes: Each run replaces the table, in one step, with all that the topic holds.
source:
  topics: [orders]
destination:
  location: lake/snapshot
  strategy: replace
