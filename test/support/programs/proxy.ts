import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';

/** A worker makes these calls in its own time, so a test sees them only if it asks for them. */
const ABOUT_RECORDS = /\/tnt\.h\.[^/]+\/(applied|at-work)\/|^GET \/tnt\.records\/applied\/|=tnt\.seal\./;

const ignore = () => undefined;

export const s3Error =
  (status, code, message = code, headers = {}) =>
  (response) =>
    response
      .writeHead(status, { 'content-type': 'application/xml', ...headers })
      .end(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`);

/** The server does as it is asked, and the client gets `answer` all the same. */
export const afterDoing = (answer) => async (response, forward) => {
  await forward();
  answer(response);
};

export const htmlPage = (status) => (response) =>
  response
    .writeHead(status, { 'content-type': 'text/html' })
    .end('<html><body><h1>Not Found</h1>NoSuchBucketPolicy XMinioAdminNoSuchUser</body></html>');

/**
 * A proxy that records requests. `intercept(request)` may return a function that answers in the
 * server's place; it is given the response, and `forward`, which calls the server and discards the reply.
 */
export async function startProxy(target, certificate, { host = '127.0.0.1', port = 0 } = {}) {
  const secure = target.startsWith('https');
  // MinIO closes a connection that was idle for 30 s, which races with using it again.
  const reuse = { keepAlive: true, timeout: 5000 };
  const agent = secure ? new https.Agent({ ...reuse, ca: certificate.files['ca.crt'] }) : new http.Agent(reuse);
  const proxy = { requests: [], intercept: undefined };
  const handle = async (incoming, response) => {
    const chunks = await incoming.toArray().catch(() => undefined);
    if (!chunks) return;
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      body: Buffer.concat(chunks),
      replyBytes: 0,
      line: `${incoming.method} ${incoming.url}`,
    };
    proxy.requests.push(request);
    const send = async () => {
      const outgoing = (secure ? https : http).request(target + request.url, {
        method: request.method,
        headers: incoming.headers,
        agent,
      });
      // A server that answers before it has the whole body fails the write when Node no longer listens for that.
      outgoing.once('socket', (socket) => socket.off('error', ignore).on('error', ignore));
      response.on('close', () => response.writableFinished || outgoing.destroy());
      return (await once(outgoing.on('error', () => response.destroy()).end(request.body), 'response'))[0];
    };
    try {
      const answer = await proxy.intercept?.(request);
      if (answer) return await answer(response, async () => (await send()).toArray());
      const reply = await send();
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      reply.on('data', (chunk) => (request.replyBytes += chunk.length));
      reply.on('error', () => response.destroy()).pipe(response);
    } catch {
      response.destroy();
    }
  };
  const server = certificate
    ? https.createServer({ key: certificate.files['tls.key'], cert: certificate.files['tls.crt'] }, handle)
    : http.createServer(handle);
  // Closing an idle connection races with a client that is about to use it.
  server.keepAliveTimeout = 0;
  await once(server.listen(port, host).unref(), 'listening');
  server.on('connection', (socket) => socket.unref());
  return Object.assign(proxy, {
    url: `${certificate ? 'https' : 'http'}://${host}:${server.address().port}`,
    lines(pattern = /./) {
      const isAsked = /applied|at-work|seal/.test(pattern.source);
      const all = proxy.requests.map(({ line }) => line);
      return all.filter((line) => pattern.test(line) && (isAsked || !ABOUT_RECORDS.test(line)));
    },
    /** Not a worker's heartbeat and its own records, which it writes in its own time. */
    writes: () => proxy.lines(/^(PUT|POST|DELETE) (?!\/tnt\.h\.|.*name=tnt\.seal\.)/),
    clear: () => proxy.requests.splice(0),
    disconnect: () => server.closeAllConnections(),
    close() {
      server.close();
      server.closeAllConnections();
    },
    fail(pattern, answer) {
      proxy.intercept = ({ line }) => pattern.test(line) && answer;
    },
    failOnce(pattern, answer) {
      this.fail(pattern, (...args) => {
        this.heal();
        return answer(...args);
      });
    },
    heal() {
      proxy.intercept = undefined;
    },
  });
}

/** The same server, reached through a proxy. Garage's is before its admin API. */
export async function behindProxy(server) {
  const field = server.external.adminEndpoint ? 'adminEndpoint' : 'endpoint';
  const proxy = await startProxy(server.external[field]);
  return Object.assign(proxy, { external: { ...server.external, [field]: proxy.url }, keys: server.keys });
}
