"""A small API, as a description and as the mock that answers for it."""

import json

KEY = "kennel-key/9"
DOGS = [{"id": n, "name": f"dog {n}", "owner_id": n % 2} for n in range(1, 8)]

SPEC = """
openapi: 3.0.3
info: {title: Kennels, version: 1.10}
servers:
  - url: https://elsewhere.invalid/{stage}
    variables: {stage: {default: v2}}
paths:
  /dogs:
    get:
      operationId: listDogs
      summary: List the dogs that are boarding.
      parameters:
        - {name: page_size, in: query, schema: {type: integer, minimum: 1, maximum: 100}}
        - {name: cursor, in: query, schema: {type: string}}
        - {name: vaccinated, in: query, description: Had the rabies shot, schema: {type: string, enum: [yes, no]}}
        - {name: breeds, in: query, explode: false, schema: {type: array, items: {type: string}}}
      responses:
        200:
          description: A page
          content:
            application/json:
              schema: {properties: {items: {type: array, items: {$ref: '#/components/schemas/Dog'}}}}
    post:
      operationId: admitDog
      summary: Admit an animal.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Dog'}}}
  /dogs/{dog_id}:
    parameters: [{name: dog_id, in: path, required: true, schema: {type: string}}]
    get: {operationId: getDog, summary: One dog.}
  /owners:
    get: {operationId: listOwners, summary: People who left a pet with us.}
  /staff/salaries:
    get: {operationId: listSalaries, summary: What the keepers earn.}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Kennel-Key}
  schemas:
    Named: {type: object, required: [id, name], properties: {id: {type: integer, readOnly: true}, name: {type: string}}}
    Dog:
      allOf:
        - $ref: '#/components/schemas/Named'
        - properties:
            owner_id: {type: integer, nullable: true}
            microchip: {type: string}
            mother: {$ref: '#/components/schemas/Dog'}
            pedigree: {$ref: 'https://elsewhere.invalid/pedigree.yaml'}
"""


def answer(request):
    if request.headers["X-Kennel-Key"] != KEY:
        return 401, {}
    if (request.method, request.path) == ("POST", "/v2/dogs"):
        return 201, json.loads(request.body)
    if request.path == "/v2/dogs":
        start, size = (int(request.query.get(name, [usual])[0]) for name, usual in (("cursor", 0), ("page_size", 3)))
        return 200, {"items": DOGS[start : start + size], "next_cursor": str(start + size) * (start + size < len(DOGS))}
    if request.path == "/v2/owners":
        return 200, [{"id": 2**53 + n, "about": "x" * 200} for n in range(900)]
    found = [dog for dog in DOGS if request.path == f"/v2/dogs/{dog['id']}"]
    return (200, found[0]) if found else (404, {"detail": "no such thing"})
