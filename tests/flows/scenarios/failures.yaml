name: a runtime failure is retried, then given to another agent, then to a person
catalog:
  intents: { track: {} }
  agents: { a: { capabilities: [track] }, b: { capabilities: [track], timeout: 50ms } }
  policy: { retries: 1 }
agents: { a: [[raise: ValueError]], b: [[sleep: 600]] }
request: { intent: track }
expect: |
  router: track (caller) → a: best of 2
  worker: a failed (exception): ValueError: scripted
  fallback: runtime failure of a (exception): retry in 0.017 s
  router: track (caller) → a: attempt 2
  worker: a failed (exception): ValueError: scripted
  fallback: runtime failure of a (exception): try another agent
  router: track (caller) → b: in place of the last
  worker: b failed (timeout): no answer within 0.05 s
  fallback: runtime failure of b (timeout): retry in 0.013 s
  router: track (caller) → b: attempt 2
  worker: b failed (timeout): no answer within 0.05 s
  fallback: runtime failure of b (timeout): try another agent
  router: track (caller) → review: agents_exhausted (a: ValueError: scripted; b: no answer within 0.05 s)
  => needs_review: agents_exhausted ['a', 'b']: 'a: ValueError: scripted; b: no answer within 0.05 s'

---
name: a retry is told what went wrong, and keeps the facts of a partial success
catalog:
  intents: { track: {} }
  agents: { a: { capabilities: [track] } }
agents:
  a:
    - [note: { depot: Leeds }, raise: Unavailable]
    - [answer: "attempt {task.attempt}; {task.reason}; {task.facts}"]
request: { intent: track }
expect: |
  router: track (caller) → a: the only one eligible
  worker: a failed (unavailable): scripted
  fallback: runtime failure of a (unavailable): retry in 0.017 s
  router: track (caller) → a: attempt 2
  worker: a answered
  validator: accepted the answer of a
  => completed: answered ['a']: "attempt 2; a failed: scripted; {'depot': 'Leeds'}"

---
name: an answer with no successful call is refused, and travels to the next agent
catalog:
  intents: { track: {} }
  agents: { a: { capabilities: [track], tools: [orders] }, b: { capabilities: [track], tools: [orders] } }
  tools: { orders: {} }
tools: { orders: [return: null] } # finding nothing is no failure
agents:
  a: [[answer: I checked and it has arrived.]]
  b: [[call: orders, answer: "No such order, though a said: {task.failures[0].answer}"]]
request: { intent: track }
expect: |
  router: track (caller) → a: best of 2
  worker: a answered
  validator: refused the answer of a: no successful call to orders
  fallback: quality failure of a (no_evidence): try another agent
  router: track (caller) → b: in place of the last
  worker: orders: ok
  worker: b answered
  validator: accepted the answer of b
  => completed: answered ['a', 'b']: 'No such order, though a said: I checked and it has arrived.'

---
name: required tools and the output schema are checked
catalog:
  intents: { quote: {} }
  agents:
    a:
      tools: [orders, prices]
      capabilities: &quote
        quote:
          required_tools: [prices]
          output_schema: { type: object, required: [price], properties: { price: { type: number } } }
    b: { tools: [orders, prices], capabilities: *quote }
    c: { tools: [orders, prices], capabilities: *quote }
  tools: { orders: {}, prices: {} }
agents:
  a: [[call: orders, answer: { price: 5 }]]
  b: [[call: prices, answer: { price: five }]]
  c: [[call: prices, answer: { price: 5 }]]
request: { intent: quote }
expect: |
  router: quote (caller) → a: best of 3
  worker: orders: ok
  worker: a answered
  validator: refused the answer of a: no successful call to prices
  fallback: quality failure of a (no_evidence): try another agent
  router: quote (caller) → b: in place of the last
  worker: prices: ok
  worker: b answered
  validator: refused the answer of b: $.price: 'five' is not of type 'number'
  fallback: quality failure of b (output_schema): try another agent
  router: quote (caller) → c: in place of the last
  worker: prices: ok
  worker: c answered
  validator: accepted the answer of c
  => completed: answered ['a', 'b', 'c']: '{"price":5}'

---
name: bad arguments get one retry
catalog:
  intents: { track: {} }
  agents: { a: { capabilities: [track], tools: [orders] } }
  tools: { orders: {} }
tools: { orders: [raise: BadArguments] }
agents: { a: [[call: orders]] }
request: { intent: track }
expect: |
  router: track (caller) → a: the only one eligible
  worker: orders: scripted
  worker: a failed (bad_arguments): scripted
  fallback: argument failure of a (bad_arguments): retry
  router: track (caller) → a: attempt 2
  worker: orders: scripted
  worker: a failed (bad_arguments): scripted
  fallback: argument failure of a (bad_arguments): try another agent
  router: track (caller) → review: agents_exhausted (a: scripted)
  => needs_review: agents_exhausted ['a']: 'a: scripted'

---
name: a tool of another capability is denied, and no other agent is tried
catalog:
  intents: { check_refund: {} }
  agents:
    a: { capabilities: { check_refund: { tools: [orders] }, issue_refund: { tools: [pay] } } }
    b: { capabilities: [check_refund] }
  tools: { orders: {}, pay: { side_effect: true } }
tools: { pay: [pays: R-1] }
agents: { a: [[call: pay]] }
request: { intent: check_refund }
then: [deny: {}]
expect: |
  router: check_refund (caller) → a: best of 2
  worker: pay: this task may not call pay; its tools are: orders
  worker: a failed (tool_not_allowed): this task may not call pay; its tools are: orders
  fallback: denied failure of a (tool_not_allowed): to a person (this task may not call pay; its tools are: orders)
  => needs_review: tool_not_allowed ['a']: 'this task may not call pay; its tools are: orders'
  keeper: deny by ops
  => rejected: denied ['a']: 'This was not approved.'

---
name: the permission of a tool is checked at the call
catalog:
  intents: { refund: {} }
  agents: { a: { capabilities: [refund], tools: [pay] } }
  tools: { pay: { side_effect: true, permissions: [refunds:write] } }
  policy: { on_denied: reject }
tools: { pay: [pays: R-1] }
agents: { a: [[call: pay]] }
request: { intent: refund }
expect: |
  router: refund (caller) → a: the only one eligible
  worker: pay: pay needs refunds:write, which the caller lacks
  worker: a failed (permission_denied): pay needs refunds:write, which the caller lacks
  fallback: denied failure of a (permission_denied): end as rejected
  => rejected: permission_denied ['a']: "You don't have permission to do that."

---
name: the ladder goes by peer, stand-in and catch-all, and the result says degraded
catalog:
  intents: { refund: { requires: [issue_refund] } }
  agents:
    a: { capabilities: [issue_refund] }
    b: { capabilities: [issue_refund] }
    drafter: { capabilities: [draft_refund] }
    anything: { capabilities: [chat] }
  policy: { stand_ins: { issue_refund: draft_refund }, catch_all: anything }
agents: { a: [[decline: "no"]], b: [[]], drafter: [[decline: "no"]], anything: [[answer: Noted.]] }
request: { intent: refund }
expect: |
  router: refund (caller) → a: best of 2
  worker: a declined: no
  fallback: capability failure of a (declined): try another agent
  router: refund (caller) → b: in place of the last
  worker: b failed (invalid_output): it returned NoneType; expected text, a dict, a model, or a move such as task.ask
  fallback: quality failure of b (invalid_output): try another agent
  router: refund (caller) → drafter: in place of the last, degraded
  worker: drafter declined: no
  fallback: capability failure of drafter (declined): try another agent
  router: refund (caller) → anything: in place of the last, degraded
  worker: anything answered
  validator: accepted the answer of anything
  => completed: answered, degraded ['a', 'b', 'drafter', 'anything']: 'Noted.'

---
name: falling back never raises risk, but a person may
catalog:
  intents: { refund: {} }
  agents:
    reader: { capabilities: [refund], quality: 1 }
    payer: { capabilities: [refund], tools: [pay] }
  tools: { pay: { side_effect: true } }
tools: { pay: [pays: R-1] }
agents: { reader: [[decline: cannot pay]], payer: [[call: pay, answer: Paid.]] }
request: { intent: refund }
then: [reassign: { agent: payer }]
expect: |
  router: refund (caller) → reader: best of 2
  worker: reader declined: cannot pay
  fallback: capability failure of reader (declined): try another agent
  router: refund (caller) → review: agents_exhausted (reader: cannot pay; payer: it has the side effect pay, which reader lacked)
  => needs_review: agents_exhausted ['reader']: 'reader: cannot pay; payer: it has the side effect pay, which reader lacked'
  keeper: reassign to payer by ops
  router: refund (person) → payer: named by a person
  worker: pay: ok
  worker: payer answered
  validator: accepted the answer of payer
  => completed: answered ['reader', 'payer'] [pay done]: 'Paid.'
  paid: ['pay']

---
name: a budget of tokens stops the agent and the request
catalog:
  intents: { think: {} }
  agents: { a: { capabilities: [think] }, b: { capabilities: [think] } }
agents: { a: [[spend: { tokens: 600 }, spend: { tokens: 600 }, spend: { tokens: 600 }, answer: Done.]] }
request: { intent: think, budget: { tokens: 1000 } }
expect: |
  router: think (caller) → a: best of 2
  worker: a failed (budget_exhausted): no tokens left
  fallback: capability failure of a (budget_exhausted): try another agent
  router: think (caller) → review: budget_exhausted (no tokens left)
  => needs_review: budget_exhausted ['a']: 'no tokens left'

---
name: a budget of attempts ends the retries
catalog:
  intents: { track: {} }
  agents: { a: { capabilities: [track] } }
agents: { a: [[raise: Unavailable]] }
request: { intent: track, budget: { attempts: 2 } }
expect: |
  router: track (caller) → a: the only one eligible
  worker: a failed (unavailable): scripted
  fallback: runtime failure of a (unavailable): retry in 0.017 s
  router: track (caller) → a: attempt 2
  worker: a failed (unavailable): scripted
  fallback: runtime failure of a (unavailable): retry in 0.034 s
  router: track (caller) → review: budget_exhausted (no attempts left)
  => needs_review: budget_exhausted ['a']: 'no attempts left'
