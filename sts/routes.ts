import { randomUUID } from 'node:crypto';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { Counter, type Registry } from 'prom-client';
import { ABOUT_PATH, type About } from '../schemas/sts.ts';
import { whereThrown } from '../schemas/where-thrown.ts';
import type { Exchange, Trail } from './exchange.ts';
import { errorXml, LONGEST_REQUEST_BYTES, requestIn, sessionXml, StsError } from './protocol.ts';

export interface RouteParts {
  exchange: Exchange;
  about: () => Promise<About>;
  hasStarted: () => boolean;
  registry: Registry;
  log: Logger;
}

function fieldsOf({ url, body }: FastifyRequest): URLSearchParams {
  const query = url.includes('?') ? url.slice(url.indexOf('?') + 1) : '';
  return new URLSearchParams(`${typeof body === 'string' ? body : ''}&${query}`);
}

function asStsError(error: unknown): StsError {
  if (error instanceof StsError) return error;
  const { statusCode = 500 } = error as { statusCode?: number };
  if (statusCode === 413)
    return new StsError('ValidationError', `the request is larger than ${LONGEST_REQUEST_BYTES} bytes`);
  if (statusCode < 500) return new StsError('ValidationError', 'the request is malformed: send a form');
  return new StsError('InternalFailure', 'this is a fault of tenantry sts', JSON.stringify(whereThrown(error)));
}

export function addRoutes(app: FastifyInstance, { exchange, about, hasStarted, registry, log }: RouteParts): void {
  const answers = new Counter({
    name: 'tenantry_sts_requests_total',
    help: 'Requests for a short-lived key, by how they ended.',
    labelNames: ['namespace', 'result'],
    registers: [registry],
  });
  const send = (reply: FastifyReply, status: number, xmlFor: (requestId: string) => string): FastifyReply => {
    const requestId = randomUUID();
    return reply
      .code(status)
      .headers({ 'x-amzn-requestid': requestId, 'cache-control': 'no-store' })
      .type('text/xml')
      .send(xmlFor(requestId));
  };
  const fieldsToLog = ({ caller, namespace: claimed, accessKey }: Trail): object => ({
    namespace: caller?.namespace ?? claimed,
    serviceAccount: caller?.serviceAccount,
    pod: caller?.pod,
    accessKeyResource: accessKey,
  });

  function refuse(reply: FastifyReply, cause: unknown, trail: Trail = {}): FastifyReply {
    const error = asStsError(cause);
    answers.inc({ namespace: trail.namespace ?? '', result: error.code });
    // Only what has passed the limit of its namespace is logged, or a flood would fill the log.
    const isLogged =
      error.code === 'InternalFailure' ||
      error.detail !== undefined ||
      (error.code === 'InvalidIdentityToken' && trail.namespace);
    if (isLogged) log.warn({ ...fieldsToLog(trail), code: error.code }, error.detail ?? error.message);
    return send(reply, error.status, (id) => errorXml(error, id));
  }

  async function handler(incoming: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const trail: Trail = {};
    try {
      if (!hasStarted()) throw new StsError('ServiceUnavailable', 'tenantry sts is starting');
      const request = requestIn(fieldsOf(incoming));
      const session = await exchange.answer(request, trail);
      answers.inc({ namespace: trail.caller?.namespace, result: 'ok' });
      log.info({ ...fieldsToLog(trail), expiresAt: session.expiresAt }, 'gave a short-lived key');
      return send(reply, 200, (id) => sessionXml(session, request, trail.caller?.subject ?? '', id));
    } catch (error) {
      return refuse(reply, error, trail);
    }
  }

  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'string' }, (_request, body, done) => done(null, body));
  app.route({ method: ['GET', 'POST'], url: '/', bodyLimit: LONGEST_REQUEST_BYTES, handler });
  app.get(ABOUT_PATH, async (_request, reply) => (hasStarted() ? reply.send(await about()) : reply.code(503).send()));
  app.setErrorHandler((error, _request, reply) => refuse(reply, error));
  // The usual one logs and repeats the URL, which may hold a token.
  app.setNotFoundHandler((_request, reply) => refuse(reply, new StsError('InvalidAction', 'send the request to /')));
}
