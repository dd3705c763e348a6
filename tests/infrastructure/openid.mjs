// An OpenID provider that insists on PKCE. Whoever types a name is that person.

import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import MemoryAdapter from "oidc-provider/lib/adapters/memory_adapter.js";

const ROLES = { maria: ["shunter:operate", "shunter:approve"], audrey: ["shunter:read"] };
const FORM = `<!doctype html><title>Provider</title><form method="post">
  <label>Your name <input name="name"></label><button>Log in</button></form>`;

const claimsOf = (name) => ({ org: "acme", roles: ROLES[name] ?? [] });
const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://localhost:${server.address().port}`;

const provider = new Provider(issuer, {
  adapter: (kind) =>
    kind === "Client"
      ? { find: async (id) => JSON.parse(readFileSync(`${id}.client`)) }
      : new MemoryAdapter(kind),
  jwks: { keys: [JSON.parse(readFileSync("key.json"))] },
  cookies: { keys: ["only-for-tests"] },
  ttl: { AuthorizationCode: 600 },
  pkce: { required: () => true },
  claims: { openid: ["sub"], roles: ["org", "roles"] },
  conformIdTokenClaims: false,
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...claimsOf(sub) }) }),
  extraTokenClaims: (_, token) => claimsOf(token.accountId),
  renderError: (context, out) => (context.body = JSON.stringify(out)),
  features: {
    devInteractions: { enabled: false },
    resourceIndicators: {
      getResourceServerInfo: () => ({ scope: "", accessTokenFormat: "jwt", accessTokenTTL: 600 }),
    },
  },
});

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") return response.setHeader("content-type", "text/html").end(FORM);
  const accountId = new URLSearchParams(await text(request)).get("name");
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
server.on("request", (request, response) =>
  (request.url.startsWith("/interaction/") ? interact : serve)(request, response),
);
writeFileSync("issuer.new", issuer);
renameSync("issuer.new", "issuer");
