// The baseline for the sync hook: fastify parsing the same request, and serialising the same reply.
import { readFileSync } from 'node:fs';
import Fastify from 'fastify';

const reply = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const app = Fastify({ bodyLimit: 2 ** 25 });
app.post('/metacontroller/sync', (_request, response) => response.send(reply));
await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT) });
console.log('listening');
