openapi: 3.1.0
info: {title: Billing, version: "1"}
webhooks:
  invoice.paid:
    post:
      summary: An invoice was paid.
      requestBody: {$ref: "#/components/requestBodies/Invoice"}
  invoice.voided: {$ref: "#/components/pathItems/Voided"}
  folder.created:
    post:
      requestBody:
        content:
          application/json; charset=utf-8:
            schema: {$ref: "#/components/schemas/Folder"}
  ping:
    post: {description: A ping.}
components:
  pathItems:
    Voided:
      post:
        deprecated: true
        requestBody:
          content:
            application/json:
              schema:
                properties:
                  type: {const: invoice.voided}
                  timestamp: {type: string}
                  data: {$ref: "#/components/schemas/Invoice"}
  requestBodies:
    Invoice:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Invoice"}
          examples:
            paid: {$ref: "#/components/examples/Paid"}
  examples:
    Paid:
      value: {id: in_2, total: 12345678901234567890}
  schemas:
    Invoice:
      type: object
      required: [id]
      properties:
        id: {type: string, examples: [in_1]}
        total: {$ref: "#/components/schemas/Amount", description: In cents.}
        $ref: {const: {$ref: data.json}}
    Amount: {type: integer, description: An amount., example: 100}
    Folder:
      type: object
      properties:
        name: {type: string}
        parent: {$ref: "#/components/schemas/Folder"}
    Unused: {$ref: other.yaml}
