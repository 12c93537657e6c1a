package: client
output: client.gen.go
generate:
  models: true
  client: true
