# Exported from the code by `make contracts`.
# Repeat a line with {source...} for each source. See docs/security.md.
router:
- {operation: Read, resource: topic, name: shunter.requests, pattern: literal}
- {operation: Read, resource: topic, name: shunter.routing, pattern: literal}
- {operation: Write, resource: topic, name: shunter.outcomes, pattern: literal}
- {operation: Read, resource: topic, name: shunter.results, pattern: literal}
- {operation: Write, resource: topic, name: shunter.results, pattern: literal}
- {operation: Write, resource: topic, name: shunter.events, pattern: literal}
- {operation: Write, resource: topic, name: shunter.dead-letters, pattern: literal}
- {operation: Read, resource: topic, name: shunter.catalog, pattern: literal}
- {operation: Read, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Write, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Write, resource: topic, name: shunter.tasks., pattern: prefixed}
- {operation: Describe, resource: topic, name: shunter., pattern: prefixed}
- {operation: Read, resource: group, name: shunter.router., pattern: prefixed}
- {operation: Read, resource: topic, name: '{source.topic}', pattern: literal}
- {operation: Write, resource: topic, name: '{source.reply_to}', pattern: literal}
worker:
- {operation: Write, resource: topic, name: shunter.requests, pattern: literal}
- {operation: Write, resource: topic, name: shunter.reports, pattern: literal}
- {operation: Write, resource: topic, name: shunter.events, pattern: literal}
- {operation: Write, resource: topic, name: shunter.dead-letters, pattern: literal}
- {operation: Read, resource: topic, name: shunter.catalog, pattern: literal}
- {operation: Read, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Write, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Read, resource: topic, name: shunter.tasks., pattern: prefixed}
- {operation: Describe, resource: topic, name: shunter., pattern: prefixed}
- {operation: Read, resource: group, name: shunter.worker., pattern: prefixed}
validator:
- {operation: Write, resource: topic, name: shunter.routing, pattern: literal}
- {operation: Read, resource: topic, name: shunter.reports, pattern: literal}
- {operation: Write, resource: topic, name: shunter.failures, pattern: literal}
- {operation: Write, resource: topic, name: shunter.outcomes, pattern: literal}
- {operation: Write, resource: topic, name: shunter.events, pattern: literal}
- {operation: Write, resource: topic, name: shunter.dead-letters, pattern: literal}
- {operation: Read, resource: topic, name: shunter.catalog, pattern: literal}
- {operation: Read, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Write, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Describe, resource: topic, name: shunter., pattern: prefixed}
- {operation: Read, resource: group, name: shunter.validator., pattern: prefixed}
fallback:
- {operation: Write, resource: topic, name: shunter.routing, pattern: literal}
- {operation: Read, resource: topic, name: shunter.failures, pattern: literal}
- {operation: Write, resource: topic, name: shunter.outcomes, pattern: literal}
- {operation: Write, resource: topic, name: shunter.events, pattern: literal}
- {operation: Write, resource: topic, name: shunter.dead-letters, pattern: literal}
- {operation: Read, resource: topic, name: shunter.catalog, pattern: literal}
- {operation: Read, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Write, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Describe, resource: topic, name: shunter., pattern: prefixed}
- {operation: Read, resource: group, name: shunter.fallback., pattern: prefixed}
keeper:
- {operation: Write, resource: topic, name: shunter.routing, pattern: literal}
- {operation: Write, resource: topic, name: shunter.reports, pattern: literal}
- {operation: Write, resource: topic, name: shunter.failures, pattern: literal}
- {operation: Read, resource: topic, name: shunter.outcomes, pattern: literal}
- {operation: Write, resource: topic, name: shunter.outcomes, pattern: literal}
- {operation: Read, resource: topic, name: shunter.commands, pattern: literal}
- {operation: Read, resource: topic, name: shunter.results, pattern: literal}
- {operation: Write, resource: topic, name: shunter.results, pattern: literal}
- {operation: Read, resource: topic, name: shunter.events, pattern: literal}
- {operation: Write, resource: topic, name: shunter.events, pattern: literal}
- {operation: Write, resource: topic, name: shunter.dead-letters, pattern: literal}
- {operation: Read, resource: topic, name: shunter.catalog, pattern: literal}
- {operation: Read, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Write, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Write, resource: topic, name: shunter.tasks., pattern: prefixed}
- {operation: Describe, resource: topic, name: shunter., pattern: prefixed}
- {operation: Read, resource: group, name: shunter.keeper., pattern: prefixed}
- {operation: Describe, resource: group, name: shunter., pattern: prefixed}
- {operation: Describe, resource: topic, name: '{source.topic}', pattern: literal}
gateway:
- {operation: Write, resource: topic, name: shunter.requests, pattern: literal}
- {operation: Write, resource: topic, name: shunter.commands, pattern: literal}
- {operation: Read, resource: topic, name: shunter.results, pattern: literal}
- {operation: Read, resource: topic, name: shunter.events, pattern: literal}
- {operation: Read, resource: topic, name: shunter.dead-letters, pattern: literal}
- {operation: Read, resource: topic, name: shunter.catalog, pattern: literal}
- {operation: Read, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Write, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Describe, resource: topic, name: shunter., pattern: prefixed}
operator:
- {operation: Read, resource: topic, name: shunter.catalog, pattern: literal}
- {operation: Write, resource: topic, name: shunter.catalog, pattern: literal}
- {operation: Read, resource: topic, name: shunter.workers, pattern: literal}
- {operation: Create, resource: topic, name: shunter., pattern: prefixed}
- {operation: Describe, resource: topic, name: shunter., pattern: prefixed}
- {operation: DescribeConfigs, resource: topic, name: shunter., pattern: prefixed}
- {operation: Describe, resource: group, name: shunter., pattern: prefixed}
- {operation: Read, resource: group, name: shunter.router.sources., pattern: prefixed}
- {operation: Read, resource: topic, name: '{source.topic}', pattern: literal}
upstream:
- {operation: Write, resource: topic, name: shunter.requests, pattern: literal}
- {operation: Write, resource: topic, name: shunter.commands, pattern: literal}
- {operation: Read, resource: topic, name: shunter.results, pattern: literal}
- {operation: Read, resource: topic, name: shunter.events, pattern: literal}
- {operation: Read, resource: topic, name: shunter.dead-letters, pattern: literal}
