# A table for each of the shop's topics, new ones included: lake/payments, lake/refunds and so on.
source:
  pattern: 'shop\.(?<name>.*)'
  exclude: [shop.audit]
destination:
  location: ./lake/{name}
overrides:
  shop.refunds:
    where: id IS NOT NULL
