import type { FastifyError, FastifyInstance } from 'fastify';
import { isObject } from '../../schemas/values/json.ts';
import { describeBytes, LIMITS } from '../../schemas/validation/limits.ts';
import { whereThrown } from '../../schemas/values/where-thrown.ts';
import type { ComposeOptions } from '../compose/observed.ts';
import { customizeHook, finalizeHook, syncHook, type HookRequest } from './hooks.ts';
import { excessInJson } from '../../schemas/validation/json-size.ts';

function isKubeObject(value: unknown): boolean {
  return (
    isObject(value) &&
    typeof value.kind === 'string' &&
    isObject(value.metadata) &&
    typeof value.metadata.name === 'string'
  );
}

function isObjectMap(map: unknown): boolean {
  const isGroup = (group: unknown): boolean =>
    group === null || (isObject(group) && Object.values(group).every(isKubeObject));
  return map === undefined || map === null || (isObject(map) && Object.values(map).every(isGroup));
}

function whatIsMalformed(body: unknown): string | undefined {
  if (!isObject(body)) return 'the body must be a JSON object';
  if (!isKubeObject(body.parent)) return 'parent must be a Tenant, with kind and metadata.name';
  const field = ['children', 'related'].find((name) => !isObjectMap(body[name]));
  return field && `${field} must map each kind to its objects, by name`;
}

class Oversized extends Error {}

function addJsonParser(app: FastifyInstance): void {
  const parse = app.getDefaultJsonParser('error', 'error');
  app.addContentTypeParser<Buffer>('application/json', { parseAs: 'buffer' }, (request, body, done) => {
    const excess = excessInJson(body);
    if (excess) done(new Oversized(`the request ${excess}`));
    else void parse(request, body.toString(), done);
  });
}

/** Adds the three hooks. Any reply but 200 makes Metacontroller change nothing. */
export function addHooks(app: FastifyInstance, options: ComposeOptions): void {
  const hooks: Record<string, (request: HookRequest) => object> = {
    sync: (request) => syncHook(request, new Date(), options),
    finalize: (request) => finalizeHook(request, new Date()),
    customize: customizeHook,
  };
  addJsonParser(app);
  for (const [name, hook] of Object.entries(hooks)) {
    app.post(`/metacontroller/${name}`, { bodyLimit: LIMITS.hookRequestBytes }, (request, reply) => {
      const error = whatIsMalformed(request.body);
      return error ? reply.code(400).send({ error }) : reply.send(hook(request.body as HookRequest));
    });
  }

  // Requests carry Secrets, and a parser's message can quote them: so no error's own text is passed on.
  app.setErrorHandler((error: FastifyError, request, reply) => {
    if (error instanceof Oversized) return reply.code(413).send({ error: error.message });
    const status = error.statusCode ?? 500;
    if (status === 413)
      return reply
        .code(413)
        .send({ error: `the request is larger than the limit of ${describeBytes(LIMITS.hookRequestBytes)}` });
    if (status < 500) return reply.code(400).send({ error: 'the body must be JSON, sent as application/json' });
    request.log.error(whereThrown(error), 'hook failed');
    return reply.code(500).send({ error: 'internal error: see the log' });
  });
}
