// A real OpenID provider for the app at the URL in its argument. It prints its own URL, and ends with its input.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const app = process.argv[2];
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://localhost:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    { client_id: "server", client_secret: "secret", redirect_uris: [`${app}/callback`] },
    {
      client_id: "page",
      token_endpoint_auth_method: "none", // so its refresh tokens rotate, and one that is used twice ends the grant
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: [`${app}/`],
    },
  ],
  clientBasedCORS: () => true,
  issueRefreshToken: (_context, client) => client.clientId === "page",
  // Its own pages load a font from the internet.
  features: { devInteractions: { enabled: false } },
  renderError: (context, error) => {
    context.body = JSON.stringify(error);
  },
});

const handle = provider.callback();
server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return handle(request, response);
  if (request.method === "GET") {
    return response.setHeader("Content-Type", "text/html").end(`<link rel=icon href=data:,><form method=post>
      <input name=login><input type=password name=password><button type=submit>Log in</button></form>`);
  }
  const accountId = new URLSearchParams(await text(request)).get("login");
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope("openid");
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
});

process.stdin.on("end", () => process.exit()).resume();
console.log(issuer);
