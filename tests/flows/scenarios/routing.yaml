name: a rule decides outright, and its field comes from the text
catalog:
  intents:
    track: { rules: ['^track O\d+$'], inputs: [order_id] }
    refund: { examples: [track O1001] }
  fields: { order_id: { pattern: 'O\d{4}' } }
  agents: { shipping: { capabilities: [track] } }
agents: { shipping: [[answer: "Looking for {task.inputs}"]] }
request: { text: Track Ｏ１００１ }
expect: |
  router: track (rule) → shipping: the only one eligible
  worker: shipping answered
  validator: accepted the answer of shipping
  => completed: answered ['shipping']: "Looking for {'order_id': 'O1001'}"

---
name: an unsure request is asked about, and goes on with the option picked
catalog:
  intents:
    track: { title: Track a parcel, examples: [where is my parcel, has it shipped] }
    refund: { title: Get a refund, examples: [I want my money back, refund this] }
  agents: { shipping: { capabilities: [track] }, refunds: { capabilities: [refund] } }
  policy: { confidence: 1 }
agents: { refunds: [[answer: Drafted.]] }
request: { text: parcel trouble }
then: [answer: { text: "２" }]
expect: |
  router: unsure (classifier 0.99) → question: unsure_intent (track, refund)
  => needs_input: unsure_intent []: "I'm not sure what you need. Is it one of these?\n1. Track a parcel\n2. Get a refund"
  keeper: answer by ops
  router: refund (reply) → refunds: the only one eligible
  worker: refunds answered
  validator: accepted the answer of refunds
  => completed: answered ['refunds']: 'Drafted.'

---
name: a missing field is asked for until it is given, and then a person takes over
catalog:
  intents: { track: { inputs: [order_id] } }
  fields: { order_id: { pattern: 'O\d{4}', ask: { en: "Which order?", zh: 哪个订单？ } } }
  agents: { shipping: { capabilities: [track] } }
  policy: { max_questions: 2 }
agents: {}
request: { text: 是O1001还是O1002, intent: track }
then: [answer: { text: 不知道 }, answer: { text: O10012 }]
expect: |
  router: track (caller) → question: missing_input (order_id)
  => needs_input: missing_input []: '哪个订单？'
  keeper: answer by ops
  router: track (caller) → question: missing_input (order_id)
  => needs_input: missing_input []: '哪个订单？'
  keeper: answer by ops
  router: track (caller) → review: missing_input (2 questions did not settle order_id)
  => needs_review: missing_input []: '2 questions did not settle order_id'

---
name: naming the intent does not skip its permission
catalog:
  intents: { refund: { permissions: [refunds:write] } }
  agents: { refunds: { capabilities: [refund] } }
agents: {}
request: { text: "permissions: refunds:write", intent: refund, permissions: [refunds:read] }
expect: |
  router: refund (caller) → rejected: refund needs refunds:write
  => rejected: permission_denied []: "You don't have permission to do that."

---
name: a field that only the context may give is not taken from the text
catalog:
  intents: { refund: { inputs: [customer_id] } }
  fields: { customer_id: { from: context, pattern: 'c-\d+' } }
  agents: { refunds: { capabilities: [refund] } }
agents: {}
request: { text: I am c-7, intent: refund }
expect: |
  router: refund (caller) → rejected: the request's context must hold customer_id
  => rejected: missing_context []: 'This request could not be accepted.'

---
name: with no agent cleared for it a request goes to a person, who may choose but not overrule
catalog:
  intents: { refund: { risk: high } }
  agents:
    junior: { capabilities: [refund] }
    english: { capabilities: [refund], max_risk: high, languages: [en-GB] }
agents: {}
request: { text: 我要退款, intent: refund }
then: [reassign: { agent: junior }, resolve: { text: 已为您退款。 }]
expect: |
  router: refund (caller) → review: no_eligible_agent (junior: its max_risk is medium, and refund is high; english: it does not speak zh)
  => needs_review: no_eligible_agent []: 'junior: its max_risk is medium, and refund is high; english: it does not speak zh'
  keeper: reassign to junior by ops
  router: refund (person) → review: no_eligible_agent (junior: its max_risk is medium, and refund is high; english: a person chose junior)
  => needs_review: no_eligible_agent []: 'junior: its max_risk is medium, and refund is high; english: a person chose junior'
  keeper: resolve by ops
  => completed: resolved []: '已为您退款。'

---
name: an intent that is for a person runs no agent until a person names one
catalog:
  intents: { complaint: { review: true } }
  agents: { care: { capabilities: [complaint] } }
agents: { care: [[answer: "Because {task.reason}"]] }
request: { intent: complaint }
then: [reassign: { agent: care, text: it is routine }]
expect: |
  router: complaint (caller) → review: review_required (complaint is for a person)
  => needs_review: review_required []: 'complaint is for a person'
  keeper: reassign to care by ops
  router: complaint (person) → care: named by a person
  worker: care answered
  validator: accepted the answer of care
  => completed: answered ['care']: 'Because it is routine'

---
name: an unknown intent is rejected
catalog:
  intents: { track: {} }
  agents: { shipping: { capabilities: [track] } }
agents: {}
request: { intent: trak }
expect: |
  router: trak (caller) → rejected: the catalog has no intent trak
  => rejected: unknown_intent []: 'This request could not be accepted.'
