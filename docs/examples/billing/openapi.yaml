openapi: 3.1.0
info: {title: Ledgerly, version: "1"}
webhooks:
  invoice.created:
    post:
      summary: An invoice was issued.
      requestBody: {$ref: "#/components/requestBodies/Invoice"}
  invoice.paid:
    post:
      summary: An invoice was paid in full.
      requestBody: {$ref: "#/components/requestBodies/Invoice"}
components:
  requestBodies:
    Invoice:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Invoice"}
          example: {number: INV-0001, total_cents: 12900}
  schemas:
    Invoice:
      type: object
      required: [number, total_cents]
      properties:
        number: {type: string, description: Unique for the customer.}
        total_cents: {type: integer, minimum: 0, description: The amount due.}
