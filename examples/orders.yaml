# landfall load examples/orders.yaml
name: orders
notes: One topic into a table with a folder for each day.
source:
  topics: [orders]
destination:
  location: lake/orders
  partition_by: [day(created_at)]
