import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import Provider from 'oidc-provider';
import { newSecret } from '../manifests.ts';
import { freePort } from '../ports.ts';
import { clientFromSts, s3Client } from '../s3.ts';

/** Nothing listens there: a sign-in ends when the browser is sent to it. */
const APP_CALLBACK = 'http://127.0.0.1/callback';
const HOUR = 3600;
const signingKey = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });

/** Follows redirects and fills in the provider's forms, until it is sent to an address that `isEnd`. */
async function browse(start, login, isEnd) {
  const cookies = new Map();
  let [url, body] = [start, undefined];
  for (let step = 0; step < 12 && !isEnd(url); step++) {
    const headers = { cookie: [...cookies.values()].join('; ') };
    const reply = await fetch(url, { method: body ? 'POST' : 'GET', body, headers, redirect: 'manual' });
    for (const [pair] of reply.headers.getSetCookie().map((line) => line.split(';')))
      cookies.set(pair.split('=')[0], pair);
    const [page, next] = [await reply.text(), reply.headers.get('location')];
    const [, prompt] = /name="prompt" value="(\w+)"/.exec(page) ?? [];
    assert.ok(next ?? prompt, `${url}: ${reply.status} ${page}`);
    [url, body] = next
      ? [new URL(next, url).href, undefined]
      : [url, new URLSearchParams({ prompt, login, password: 'x' })];
  }
  return url;
}

/**
 * A real OpenID provider with one client, `storage`. A login name such as `one+readers` is in the group after the plus.
 * `host`: the name of loopback in its issuer.
 */
export async function startProvider({ host = '127.0.0.1', certificate, callbacks = [] } = {}) {
  const port = await freePort();
  const issuer = `${certificate ? 'https' : 'http'}://${host}:${port}`;
  let handle;
  const listener = (request, response) => handle(request, response);
  const tls = certificate && { cert: certificate.files['tls.crt'], key: certificate.files['tls.key'] };
  const server = tls ? https.createServer(tls, listener) : http.createServer(listener);
  server.on('connection', (socket) => socket.unref());

  const provider = {
    issuer,
    callbacks,
    /** Gives the client a new secret, and ends the old one. */
    rotate(clientSecret = newSecret()) {
      const client = { client_id: 'storage', client_secret: clientSecret, redirect_uris: [APP_CALLBACK, ...callbacks] };
      handle = new Provider(issuer, {
        clients: [client],
        jwks: { keys: [{ ...signingKey, kid: 'one' }] },
        cookies: { keys: [newSecret()] },
        claims: { openid: ['sub'], groups: ['groups'] },
        conformIdTokenClaims: false,
        pkce: { required: () => false },
        ttl: { Interaction: HOUR, Session: HOUR, Grant: HOUR, AccessToken: HOUR, IdToken: HOUR },
        findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, groups: sub.split('+').slice(1) }) }),
      }).callback();
      return (provider.clientSecret = clientSecret);
    },
    async start() {
      await once(server.listen(port, '127.0.0.1').unref(), 'listening');
      return provider;
    },
    stop() {
      server.close();
      server.closeAllConnections();
    },
    /** The code flow, as an app runs it. Resolves to the ID token. */
    async signIn(login) {
      const common = { client_id: 'storage', redirect_uri: APP_CALLBACK };
      const query = new URLSearchParams({ ...common, response_type: 'code', scope: 'openid groups' });
      const end = await browse(`${issuer}/auth?${query}`, login, (url) => url.startsWith(APP_CALLBACK));
      const code = new URL(end).searchParams.get('code');
      const reply = await fetch(`${issuer}/token`, {
        method: 'POST',
        headers: { authorization: `Basic ${btoa(`storage:${encodeURIComponent(provider.clientSecret)}`)}` },
        body: new URLSearchParams({ ...common, grant_type: 'authorization_code', code }),
      });
      return (await reply.json()).id_token;
    },
  };
  provider.rotate();
  return provider.start();
}

export const tradeToken = ({ endpoint }, WebIdentityToken, more) =>
  clientFromSts(endpoint, { Action: 'AssumeRoleWithWebIdentity', WebIdentityToken, ...more });

/** The code flow of RustFS's console, in which the server itself shows the client secret. */
export async function signInToConsole({ endpoint }, name, login) {
  const end = await browse(`${endpoint}/rustfs/admin/v3/oidc/authorize/${name}`, login, (url) => url.includes('#'));
  const { accessKey, secretKey, sessionToken } = Object.fromEntries(new URLSearchParams(end.split('#')[1]));
  return s3Client(endpoint, { accesskey: accessKey, secretkey: secretKey, token: sessionToken });
}
