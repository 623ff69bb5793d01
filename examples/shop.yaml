# landfall stream examples/shop.yaml
name: shop
notes: Every shop topic, new ones included, into one table. _kafka_topic tells them apart.
source:
  pattern: 'shop\..*'
  headers: true
tombstones: skip
dead_letters: {max: 5%}
flush: {interval: 5s}
destination:
  location: lake/shop
  partition_by: [_kafka_topic]
