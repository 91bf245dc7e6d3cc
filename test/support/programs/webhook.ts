import { once } from 'node:events';
import { createServer } from 'node:http';
import { freePort } from '../ports.ts';

/** Records the events that a storage server posts to it. It can go down, and come back on the same port. */
export async function newWebhook(host = '127.0.0.1') {
  const [port, received] = [await freePort(), []];
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const { url, method, headers } = request;
    // An audit log can come several entries at a time, one on each line.
    const entries =
      method === 'POST'
        ? body
            .trim()
            .split('\n')
            .map((line) => JSON.parse(line))
        : [];
    for (const entry of entries)
      received.push({ url, authorization: headers.authorization, key: entry.Key, entry: entry.Records?.[0] ?? entry });
    response.end();
  });
  server.on('connection', (socket) => socket.unref());
  const hook = {
    origin: `http://${host}:${port}`,
    received,
    eventFor: (key) => received.find((event) => event.key === key) ?? false,
    async start() {
      await once(server.listen(port, host).unref(), 'listening');
      return hook;
    },
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
  return hook;
}

export const startWebhook = async (host) => (await newWebhook(host)).start();
