openapi: 3.1.0
info:
  title: rlog
  version: v1
  description: A transparency log for AI agents' signed receipts. x-allowed says whose token a route takes.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security:
  - token: []
paths:
  /:
    get:
      summary: The log's front page, for people
      security: []
      responses:
        "200":
          description: Its origin, size, growth, newest head and witnesses.
          content: {text/html: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /checkpoint:
    get:
      summary: The newest head
      security: []
      parameters:
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: A C2SP checkpoint with its cosignatures.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /tile/{level}/{index}:
    get:
      summary: A tile of hashes
      security: []
      parameters:
        - $ref: "#/components/parameters/level"
        - $ref: "#/components/parameters/tileIndex"
      responses:
        "200":
          description: As c2sp.org/tlog-tiles has it.
          content: {application/octet-stream: {schema: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /tile/entries/{index}:
    get:
      summary: A bundle of leaves
      description: It comes with Content-Encoding gzip if Accept-Encoding names that.
      x-allowed: any token but one of the scope add, or anyone with --public-entries
      parameters:
        - $ref: "#/components/parameters/tileIndex"
      responses:
        "200":
          description: As c2sp.org/tlog-tiles has it.
          content: {application/octet-stream: {schema: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /verify:
    get:
      summary: The proof page, if the operator has given the log one
      security: []
      responses:
        "200":
          description: A page that checks the proof in its address's fragment.
          content: {text/html: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /healthz:
    get:
      summary: Whether the log is running
      security: []
      responses:
        "200":
          description: It is.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      summary: Whether the log takes writes
      security: []
      responses:
        "200":
          description: It does. The text says so too if no quorum cosigns, or if the log has forked.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/openapi.yaml:
    get:
      summary: This file
      security: []
      responses:
        "200":
          description: This file.
          content: {application/yaml: {schema: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/log:
    get:
      summary: The log's keys and policy
      security: []
      responses:
        "200":
          description: The log's own word.
          content: {application/json: {schema: {$ref: "#/components/schemas/Info"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/status:
    get:
      summary: The log's health
      security: []
      parameters:
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: The log's own word.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/heads:
    get:
      summary: The head history
      security: []
      parameters:
        - $ref: "#/components/parameters/from"
      responses:
        "200":
          description: One page, by size.
          content: {application/json: {schema: {$ref: "#/components/schemas/Heads"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/times:
    get:
      summary: An unsigned outline of the head history, by which an audit chooses the heads to check
      parameters:
        - $ref: "#/components/parameters/from"
        - name: since
          in: query
          description: Start no earlier than at the last head before this time, in Unix seconds.
          schema: {type: integer, minimum: 0}
        - name: until
          in: query
          description: End with the first head from this time on, in Unix seconds.
          schema: {type: integer, minimum: 0}
      responses:
        "200":
          description: One page, with the first head of each size. Each number is the step from the one before.
          content:
            application/json:
              schema:
                type: object
                properties:
                  sizes: {type: array, items: {type: integer, minimum: 1}}
                  times: {type: array, items: {type: integer}}
                  next: {type: integer, minimum: 0}
        default: {$ref: "#/components/responses/Problem"}
  /v1/heads/{index}:
    get:
      summary: The earliest head that holds an entry
      security: []
      parameters:
        - $ref: "#/components/parameters/index"
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: A C2SP checkpoint with its cosignatures.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles:
    get:
      summary: The bundles that hold up to 65,536 entries, in one answer
      x-allowed: any token but one of the scope add, or anyone with --public-entries
      parameters:
        - {name: from, in: query, required: true, schema: {type: integer, minimum: 0}, description: "The first entry's index."}
        - {name: to, in: query, required: true, schema: {type: integer, minimum: 1}, description: "The index after the last."}
      responses:
        "200":
          description: >-
            For each bundle, as it is in the tree of the size to: the CRC-32C of the hash tile beside it, and the length of
            what follows, each in 4 bytes, big-endian; then the bundle as a Snappy block. The length is 0 for a bundle that
            must be asked for alone.
          content: {application/octet-stream: {schema: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/proofs:
    post:
      summary: The proofs of up to 500 entries, each as it is given alone
      description: The body may have 64,000 bytes. The answer comes with Content-Encoding gzip if Accept-Encoding names that.
      security: []
      parameters:
        - $ref: "#/components/parameters/wait"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                leaf_hashes: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/Hash"}}
      responses:
        "200":
          description: One answer for each leaf hash, in order.
          content: {application/json: {schema: {$ref: "#/components/schemas/Proofs"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/proofs/{leaf_hash}:
    get:
      summary: An entry's proof against its earliest head
      security: []
      parameters:
        - $ref: "#/components/parameters/leafHash"
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: A C2SP tlog-proof.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/grants/{key}:
    get:
      summary: The grant of a key by its member's identity key, which a proof carries
      security: []
      parameters:
        - {name: key, in: path, required: true, description: The public key., schema: {type: string}}
      responses:
        "200":
          description: The grant, or nothing if the key has none.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipts"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/consistency:
    get:
      summary: A consistency proof
      security: []
      parameters:
        - $ref: "#/components/parameters/fromSize"
        - $ref: "#/components/parameters/toSize"
      responses:
        "200":
          description: An RFC 6962 proof.
          content: {application/json: {schema: {$ref: "#/components/schemas/Consistency"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys:
    get:
      summary: Members and their public keys
      x-allowed: any token
      parameters:
        - {name: all, in: query, schema: {type: boolean}, description: "List identity keys and passkeys too."}
      responses:
        "200":
          description: Retired keys are listed with their ends.
          content: {application/json: {schema: {$ref: "#/components/schemas/Keys"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/records:
    get:
      summary: The log's own records
      description: A member gets only the index of a record about anyone else, with withheld. With --public-entries all are public.
      x-allowed: any token but one of the scope add, or anyone with --public-entries
      parameters:
        - $ref: "#/components/parameters/from"
      responses:
        "200":
          description: One page, by index.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipts"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/receipts:
    get:
      summary: Kept receipts
      x-allowed: that member and auditors that it names, with the scope standard or admin
      parameters:
        - $ref: "#/components/parameters/keptMember"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
      responses:
        "200":
          description: One page, by index, byte for byte.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipts"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Check, log and keep whole receipts
      description: Sending a receipt again gives the same index. The Content-Type is ignored, and the body may have Content-Encoding gzip.
      x-allowed: members with the rights add and keep
      parameters:
        - $ref: "#/components/parameters/proof"
        - $ref: "#/components/parameters/legacy"
        - $ref: "#/components/parameters/wait"
      requestBody:
        required: true
        content:
          application/json: {schema: {description: A receipt or an array of receipts.}}
          application/jsonl: {schema: {description: One receipt a line.}}
      responses:
        "200":
          description: All are durable. If any is refused, the status is 422 and the problem has the results.
          content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/entries:
    get:
      summary: The kept Sello receipts under one token, of all members
      description: They are encrypted to their owner. No receipt of another format is ever listed.
      security: []
      parameters:
        - {name: sello_token_ref, in: query, required: true, schema: {type: string}, description: "The SHA-256 of the agent's token, in hex."}
        - $ref: "#/components/parameters/from"
      responses:
        "200":
          description: One page, by index.
          content: {application/json: {schema: {$ref: "#/components/schemas/SelloEntries"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Check, log and keep one Sello receipt, as Sello's SDK sends it
      x-allowed: members with the rights add and keep
      parameters:
        - $ref: "#/components/parameters/wait"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/SelloSubmission"}}
      responses:
        "200":
          description: It is durable and witnessed. With 409 it is durable, and not witnessed yet.
          content: {application/json: {schema: {$ref: "#/components/schemas/SelloEntry"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/leaves:
    post:
      summary: Log leaves
      x-allowed: members with the right add
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Leaves"}}
      responses:
        "200":
          description: All are durable. If any is refused, the status is 422 and the problem has the results.
          content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/erasures:
    post:
      summary: Erase kept receipts, or record that their values are erased; all or none
      description: The log never keeps an erased receipt again, nor one that it had not got yet.
      x-allowed: that member, with the scope standard or admin
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Erasure"}}
      responses:
        "200":
          description: How each receipt stands.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erasability"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members:
    post:
      summary: Add a member, auditor or operator
      x-allowed: the operator
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/NewMember"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/invitations:
    post:
      summary: Invite a member, auditor, operator or witness
      description: It takes the place of any invitation that the same party has not used.
      x-allowed: the operator
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/NewInvitation"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Withdraw an invitation
      x-allowed: the operator
      parameters:
        - {name: name, in: query, required: true, schema: {type: string}, description: "Whom it is for."}
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/InvitedKind"}, description: "Needed for a witness."}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/join:
    get:
      summary: Whether an invitation can be used
      description: The status is 410 if it is used, expired or withdrawn, and 401 if it is altered.
      x-allowed: an invitation's credential, in place of a token
      responses:
        "200":
          description: It can.
          content: {application/json: {schema: {$ref: "#/components/schemas/InvitationTerms"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Use an invitation
      x-allowed: an invitation's credential, in place of a token
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Joining"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/rights:
    post:
      summary: Give and take rights
      x-allowed: the operator
      parameters:
        - $ref: "#/components/parameters/member"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/RightsChange"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/end:
    post:
      summary: End a membership for good, with its keys and tokens
      x-allowed: the operator
      parameters:
        - $ref: "#/components/parameters/member"
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/identity:
    get:
      summary: The grants, ends and affirmations that a member's identity keys have signed
      x-allowed: any token; anyone if the member's last affirmation says so, or with --public-entries
      parameters:
        - $ref: "#/components/parameters/member"
      responses:
        "200":
          description: All of them, by index.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipts"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Log the next of them, and put it in force
      description: Sending one again changes nothing.
      x-allowed: the operator, or that member with the scope standard or admin
      parameters:
        - $ref: "#/components/parameters/member"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/IdentityEntry"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/jwks.json:
    get:
      summary: The keys that a member has in use
      x-allowed: any token
      parameters:
        - $ref: "#/components/parameters/member"
      responses:
        "200":
          description: A JWK Set.
          content: {application/json: {schema: {$ref: "#/components/schemas/KeySet"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/keys:
    post:
      summary: Register keys
      description: Refused with identity-key where only the member's identity key may do it.
      x-allowed: the operator, or that member with the scope admin
      parameters:
        - $ref: "#/components/parameters/member"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/NewKeys"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/retirements:
    post:
      summary: Retire or revoke keys
      description: Refused with identity-key where only the member's identity key may do it.
      x-allowed: the operator, or that member with the scope admin
      parameters:
        - $ref: "#/components/parameters/member"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Retirement"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/tokens:
    post:
      summary: Issue and revoke tokens
      x-allowed: the operator, or that member with the scope admin
      parameters:
        - $ref: "#/components/parameters/member"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/TokenChange"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/retention:
    put:
      summary: Set the retention period
      x-allowed: the operator
      parameters:
        - $ref: "#/components/parameters/member"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Retention"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/holds:
    post:
      summary: Place a legal hold
      x-allowed: the operator
      parameters:
        - $ref: "#/components/parameters/member"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Hold"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/holds/{hold}:
    delete:
      summary: Release a legal hold
      x-allowed: the operator
      parameters:
        - $ref: "#/components/parameters/member"
        - $ref: "#/components/parameters/hold"
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/members/{member}/auditors/{auditor}:
    put:
      summary: Let an auditor read kept receipts
      x-allowed: that member, with the scope standard or admin
      parameters:
        - $ref: "#/components/parameters/member"
        - $ref: "#/components/parameters/auditor"
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Take that back
      x-allowed: that member, with the scope standard or admin
      parameters:
        - $ref: "#/components/parameters/member"
        - $ref: "#/components/parameters/auditor"
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/witnesses:
    get:
      summary: How each witness has fared
      x-allowed: the operator
      responses:
        "200":
          description: Since the log started.
          content: {application/json: {schema: {$ref: "#/components/schemas/Witnesses"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Add a witness
      x-allowed: the operator
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/NewWitness"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Remove a witness
      x-allowed: the operator
      parameters:
        - $ref: "#/components/parameters/witness"
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/witnesses/budget:
    put:
      summary: Limit the requests to a witness
      x-allowed: the operator
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Budget"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policy:
    put:
      summary: Replace the policy
      x-allowed: the operator
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/NewPolicy"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/seal:
    post:
      summary: Take no more receipts, for good
      x-allowed: the operator
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Seal"}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/check:
    post:
      summary: Check the index and the kept receipts
      x-allowed: the operator
      responses:
        "200":
          description: What is wrong, if anything.
          content: {application/json: {schema: {$ref: "#/components/schemas/StoreCheck"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/backup:
    post:
      summary: Copy the log into a directory on its own machine
      x-allowed: the directory's owner, through its socket
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Backup"}}
      responses:
        "200":
          description: The tree that was copied.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tree"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/calls:
    servers: &recorder [{url: "http://127.0.0.1:4318", description: "rlog record, and not a log"}]
    post:
      summary: Ask before a tool call
      description: The call may be made only after the decision allow. Its intent is then on disk.
      x-allowed: the token in the recorder's state directory
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/ToolCall"}}
      responses:
        "200":
          description: >-
            The decision. If the call asked to wait and is kept open, JSON Lines: notices with waiting,
            and then the decision or a problem.
          content:
            application/json: {schema: {$ref: "#/components/schemas/ToolDecision"}}
            application/jsonl: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/calls/{call_id}/result:
    servers: *recorder
    post:
      summary: Report what became of a tool call
      description: A call that is not open gets 404, and a second result 409.
      x-allowed: the token in the recorder's state directory
      parameters:
        - {name: call_id, in: path, required: true, schema: {type: string}, description: "From the decision."}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/ToolResult"}}
      responses:
        "204": {description: Its receipt is on disk.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/traces:
    servers: *recorder
    post:
      summary: Turn OpenTelemetry's tool spans into receipts
      description: OTLP over HTTP, gzipped or not. A span that is sent again counts once.
      x-allowed: the token in the recorder's state directory
      requestBody:
        required: true
        content:
          application/json: {schema: {type: object}}
          application/x-protobuf: {schema: {}}
      responses:
        "200":
          description: The receipts are on disk. partialSuccess counts the spans that were refused.
          content:
            application/json: {schema: {type: object}}
            application/x-protobuf: {schema: {}}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        default:
          description: OTLP's Status. After 503, send the spans again.
          content:
            application/json: {schema: {type: object}}
            application/x-protobuf: {schema: {}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Changed:
      description: The change is durable and in force.
      content: {application/json: {schema: {$ref: "#/components/schemas/Changed"}}}
    Problem:
      description: An RFC 9457 problem. 409, 429 and 503 come with Retry-After.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  parameters:
    wait: {name: wait, in: query, schema: {type: number, maximum: 30}, description: "Seconds to wait for witnesses."}
    from: {name: from, in: query, schema: {type: integer, minimum: 0}, description: "The previous page's next."}
    fromSize: {name: from, in: query, required: true, schema: {type: integer, minimum: 0}, description: "The smaller size."}
    toSize: {name: to, in: query, required: true, schema: {type: integer, minimum: 0}, description: "The larger size."}
    proof: {name: proof, in: query, schema: {type: boolean}, description: "Wait for witnesses and add each receipt's proof."}
    legacy: {name: legacy, in: query, schema: {type: boolean}, description: "Admit formats' older signing rules."}
    keptMember: {name: member, in: query, schema: {type: string}, description: "The caller by default."}
    where: {name: where, in: query, schema: {type: array, items: {type: string}}, description: "FIELD=VALUE on signed fields. All must hold."}
    witness: {name: witness, in: query, required: true, schema: {type: string}, description: "Its name or vkey."}
    level: {name: level, in: path, required: true, schema: {type: integer, minimum: 0}, description: "The level."}
    tileIndex: {name: index, in: path, required: true, schema: {type: string}, description: "As in x001/234.p/56."}
    index: {name: index, in: path, required: true, schema: {type: integer, minimum: 0}, description: "The entry's index."}
    leafHash: {name: leaf_hash, in: path, required: true, schema: {$ref: "#/components/schemas/Hash"}, description: "SHA-256 of a zero byte and the leaf."}
    member: {name: member, in: path, required: true, schema: {type: string}, description: "Its name."}
    auditor: {name: auditor, in: path, required: true, schema: {type: string}, description: "Its name."}
    hold: {name: hold, in: path, required: true, schema: {type: string}, description: "Its name."}
  schemas:
    Hash: {type: string, pattern: "^[0-9a-f]{64}$"}
    Leaf: {type: string, contentEncoding: base64, description: 65 bytes.}
    Policy: {type: string, description: A C2SP tlog-policy.}
    Problem:
      type: object
      properties:
        title: {type: string}
        status: {type: integer, minimum: 0}
        detail: {type: string}
        code: {type: string}
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
    ToolCall:
      type: object
      required: [tool]
      additionalProperties: false
      properties:
        tool: {type: string, maxLength: 1024}
        args: {description: "Any JSON, and {} by default."}
        server: {type: string, maxLength: 1024}
        conversation: {type: string, maxLength: 1024}
        wait: {type: boolean, description: "Lets the recorder keep a held call open, for as long as --hold-for says."}
    ToolDecision:
      type: object
      required: [decision]
      properties:
        decision: {enum: [allow, deny, hold]}
        call_id: {type: string, description: Comes with allow.}
        message: {type: string, description: For the agent to read.}
        hold: {type: string, description: Names a held call.}
        rejected: {type: boolean, description: A person denied the call.}
        waiting: {type: boolean, description: Another line follows.}
    ToolResult:
      type: object
      required: [outcome]
      additionalProperties: false
      properties:
        outcome: {enum: [ok, error, unknown]}
        result: {description: Any JSON.}
    Finding:
      type: object
      properties:
        code: {type: string}
        verdict: {enum: [holds, unproven, cannot-run, fails]}
        line: {type: integer, minimum: 0}
        item: {type: integer, minimum: 0}
        message: {type: string}
        hint: {type: string}
    Tree:
      type: object
      properties:
        size: {type: integer, minimum: 0}
        root: {$ref: "#/components/schemas/Hash"}
    Info:
      type: object
      properties:
        origin: {type: string}
        vkey: {type: string}
        admin_key: {type: string}
        policy: {$ref: "#/components/schemas/Policy"}
        past_policies: {type: array, items: {$ref: "#/components/schemas/PastPolicy"}}
        signed_checkpoint: {type: string, description: "The newest that the log has signed, witnessed or not."}
        indexed_fields: {type: array, items: {type: string}}
        sealed: {type: boolean}
        successor: {type: string}
    PastPolicy:
      type: object
      properties:
        origin: {type: string}
        last: {$ref: "#/components/schemas/Tree"}
        policy: {$ref: "#/components/schemas/Policy"}
    Status:
      type: object
      properties:
        origin: {type: string}
        entries: {type: integer, minimum: 0}
        witnessed: {type: integer, minimum: 0}
        fresh_as_of: {type: string, format: date-time}
        policy: {type: string}
        sealed: {type: boolean}
        forked: {type: boolean, description: "A witness holds valid evidence that the log signed two histories."}
        problems: {type: array, items: {type: string}}
    Heads:
      type: object
      properties:
        heads: {type: array, items: {type: string}}
        next: {type: integer, minimum: 0}
    Proofs:
      type: object
      properties:
        proofs:
          type: array
          items:
            type: object
            properties:
              proof: {type: string, description: "A C2SP tlog-proof."}
              error: {$ref: "#/components/schemas/Finding"}
    Consistency:
      type: object
      properties:
        path: {type: array, items: {$ref: "#/components/schemas/Hash"}}
    Key:
      type: object
      properties:
        kty: {enum: [OKP, EC, RSA], description: "Only a passkey may be EC or RSA."}
        crv: {enum: [Ed25519, P-256]}
        x: {type: string}
        "y": {type: string}
        "n": {type: string}
        e: {const: AQAB}
        rlog_passkey: {type: object, properties: {origin: {type: string}, rp_id: {type: string}}}
        kid: {type: string}
        rlog_role: {enum: [agent, approver, identity]}
        rlog_grants: {type: array, items: {type: object, properties: {origin: {type: string}, index: {type: integer, minimum: 0}}}}
        rlog_replaces: {type: string, description: "The `x` of a key that is retired soon after this one is registered."}
        rlog_ends: {type: array, items: {$ref: "#/components/schemas/KeyEnd"}}
    KeyEnd:
      type: object
      properties:
        origin: {type: string}
        index: {type: integer, minimum: 0}
        compromised: {type: string, format: date-time}
        by_member: {type: boolean}
    NewKeys:
      type: object
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
        label: {$ref: "#/components/schemas/Label"}
    IdentityEntry:
      type: object
      properties:
        receipt: {type: object, description: "An rlog.identity.v1, signed by the identity key."}
        label: {$ref: "#/components/schemas/Label"}
    Label: {type: string, maxLength: 64}
    Right: {enum: [add, keep, audit, operate]}
    Scope: {enum: [add, standard, admin]}
    InvitedKind: {enum: [member, auditor, operator, witness]}
    RightsChange:
      type: object
      properties:
        allow: {type: array, items: {$ref: "#/components/schemas/Right"}}
        deny: {type: array, items: {$ref: "#/components/schemas/Right"}}
    NewInvitation:
      type: object
      properties:
        name: {type: string}
        kind: {$ref: "#/components/schemas/InvitedKind"}
        log_url: {type: string, description: "Where the invited party reaches the log."}
        seconds: {type: integer, minimum: 0, description: "How long it lasts: 7 days by default, and at most 90."}
        new_identity: {type: boolean, description: "For a member that is there already, to take a new identity key."}
        url: {type: string, description: "A witness's."}
        optional: {type: boolean}
        peers: {type: array, items: {type: string}, description: "The URLs of witnesses that are about to be invited too."}
    Invitation:
      type: object
      description: Its credential is rlog_invitation_ and the hex SHA-256 of its compact JSON, in this order and with an empty id.
      properties:
        format: {const: rlog/invitation/v1}
        id: {type: string, description: "The first 12 digits of the hex SHA-256 of its credential."}
        name: {type: string}
        kind: {$ref: "#/components/schemas/InvitedKind"}
        expires: {type: string, format: date-time}
        new_identity: {type: boolean}
        url: {type: string}
        peers: {type: array, items: {type: string}}
        log_url: {type: string}
        vkey: {type: string}
        admin_key: {type: string}
        policy: {$ref: "#/components/schemas/Policy"}
        secret: {type: string}
    InvitationTerms:
      type: object
      properties:
        hash: {$ref: "#/components/schemas/Hash"}
        name: {type: string}
        kind: {$ref: "#/components/schemas/InvitedKind"}
        expires: {type: string, format: date-time}
        url: {type: string}
        optional: {type: boolean}
        new_identity: {type: boolean}
        replaces: {type: string, description: "The identity key that is to be replaced."}
    Joining:
      type: object
      properties:
        token: {type: string, pattern: "^rlog_[A-Z2-7]{52,256}$", description: "Random, and made by who joins. It gets the scope admin."}
        identity_key: {type: string, description: "A member's, as the `x` of its JWK."}
        vkey: {type: string, description: "All that a witness sends."}
    KeySet:
      type: object
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
    Member:
      type: object
      properties:
        name: {type: string}
        kind: {enum: [member, auditor, operator]}
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
        auditors: {type: array, items: {type: string}}
        tokens: {type: array, items: {$ref: "#/components/schemas/Hash"}}
        token_terms: {type: object, additionalProperties: {type: object, properties: {scope: {$ref: "#/components/schemas/Scope"}, label: {$ref: "#/components/schemas/Label"}}}, description: "By a token's hash. One with no scope is standard."}
        key_labels: {type: object, additionalProperties: {$ref: "#/components/schemas/Label"}}
        rights: {type: array, items: {$ref: "#/components/schemas/Right"}}
        ended: {type: boolean}
        retention_days: {type: integer, minimum: 0}
        holds: {type: array, items: {$ref: "#/components/schemas/Hold"}}
    Keys:
      type: object
      properties:
        you: {type: string}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        invitations: {type: array, items: {$ref: "#/components/schemas/InvitationTerms"}, description: "Those that can still be used, for an operator."}
        readable: {type: array, items: {type: string}, description: "The members whose kept receipts the caller may read."}
    Receipts:
      type: object
      properties:
        receipts: {type: array, items: {type: object, properties: {index: {type: integer, minimum: 0}, receipt: {type: object}, withheld: {type: boolean}}}}
        next: {type: integer, minimum: 0, description: "Absent on the last page."}
    SelloSubmission:
      type: object
      required: [logUrl, envelope]
      properties:
        logUrl: {type: string, description: The URL that the envelope names.}
        envelope: {type: string, description: "A COSE_Sign1, in base64url."}
        integratedTime: {type: string, description: Ignored.}
    SelloEntry:
      type: object
      required: [logUrl, envelope, index, integratedTime, proof]
      properties:
        logUrl: {type: string}
        envelope: {type: string}
        index: {type: integer}
        integratedTime: {type: string, format: date-time, description: "When the proof's head existed by, on its witnesses' word."}
        proof: {type: string, description: A tlog-proof.}
    SelloEntries:
      type: object
      required: [entries, completeness]
      properties:
        entries: {type: array, items: {$ref: "#/components/schemas/SelloEntry"}}
        completeness: {type: string, enum: [discovery-only]}
        pending: {type: integer, description: "How many are left out, since no witness has seen them yet."}
        next: {type: integer}
    Leaves:
      type: object
      properties:
        leaves: {type: array, items: {$ref: "#/components/schemas/Leaf"}}
    Results:
      type: object
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
    Result:
      type: object
      properties:
        index: {type: integer, minimum: 0, description: "Present if the entry is durable."}
        repeated: {type: boolean}
        erased: {type: boolean, description: "The receipt was erased before, so the log has its leaf and keeps no copy."}
        leaf_hash: {$ref: "#/components/schemas/Hash"}
        proof: {type: string, description: "A C2SP tlog-proof with the leaf as its extra data."}
        error: {$ref: "#/components/schemas/Finding"}
    Erasure:
      type: object
      properties:
        leaves: {type: array, items: {$ref: "#/components/schemas/Leaf"}}
        values: {type: boolean, description: "Leave the kept copies alone, and record that the member erases the values."}
        dry_run: {type: boolean}
    Erasability:
      type: object
      properties:
        entries: {type: array, items: {type: object, properties: {index: {type: integer, minimum: 0}, kept: {type: boolean}, blocked: {type: string}}}}
        erased: {type: boolean}
    NewMember:
      type: object
      properties:
        name: {type: string}
        kind: {enum: [member, auditor, operator]}
        monitor: {type: boolean, deprecated: true, description: "Ignored. Every member may monitor."}
    Changed:
      type: object
      properties:
        token: {type: string, description: "Shown only this once."}
        policy: {$ref: "#/components/schemas/Policy"}
        invitation: {$ref: "#/components/schemas/Invitation"}
        held: {type: boolean, description: "The record enters the tree once the witnesses answer."}
    Retirement:
      type: object
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
        compromised: {type: string, format: date-time}
    TokenChange:
      type: object
      properties:
        issue: {type: boolean}
        revoke: {type: string, description: "A token's id, or all."}
        scope: {$ref: "#/components/schemas/Scope"}
        label: {$ref: "#/components/schemas/Label"}
      description: The scope and label default to those of the token that is replaced, which with all is the caller's own.
    Retention:
      type: object
      properties:
        days: {type: integer, minimum: 0}
    Hold:
      type: object
      properties:
        name: {type: string}
        entries: {type: array, items: {type: integer, minimum: 0}, description: "All of the member's, if absent."}
    NewWitness:
      type: object
      properties:
        vkey: {type: string}
        url: {type: string}
        optional: {type: boolean}
    Witnesses:
      type: object
      properties:
        policy: {$ref: "#/components/schemas/Policy"}
        custom: {type: boolean}
        witnesses: {type: array, items: {type: object, properties: {vkey: {type: string}, url: {type: string}, optional: {type: boolean}, per_day: {type: integer, minimum: 0}, cosigned: {type: integer, minimum: 0}, problem: {type: string}}}}
    Budget:
      type: object
      properties:
        witness: {type: string}
        per_day: {type: integer, minimum: 0, description: "0 lifts the limit."}
    NewPolicy:
      type: object
      properties:
        policy: {$ref: "#/components/schemas/Policy"}
        default: {type: boolean}
    Seal:
      type: object
      properties:
        successor: {type: string}
    StoreCheck:
      type: object
      properties:
        indexed: {type: integer, minimum: 0}
        kept: {type: integer, minimum: 0}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Backup:
      type: object
      properties:
        dir: {type: string}
