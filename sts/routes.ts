import { randomUUID } from 'node:crypto';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { Counter, type Registry } from 'prom-client';
import { ABOUT_PATH, credentialsPathOf, type Role } from '../schemas/keys/sts.ts';
import { whereThrown } from '../schemas/values/where-thrown.ts';
import { containerRequestIn, containerStatusOf, errorJson, sessionJson } from './container-protocol.ts';
import type { Exchange, RequestFacts } from './exchange.ts';
import {
  errorXml,
  LONGEST_REQUEST_BYTES,
  requestIn,
  sessionXml,
  StsError,
  type Session,
  type StsRequest,
} from './protocol.ts';

export interface RouteParts {
  exchange: Exchange;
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

/** One of the two ways in which SDKs ask for a key. */
interface Protocol {
  contentType: string;
  read(incoming: FastifyRequest): StsRequest;
  granted(session: Session, request: StsRequest, subject: string, requestId: string): string;
  refused(error: StsError, requestId: string): string;
  statusOf(error: StsError): number;
}

const WEB_IDENTITY: Protocol = {
  contentType: 'text/xml',
  read: (incoming) => requestIn(fieldsOf(incoming)),
  granted: sessionXml,
  refused: errorXml,
  statusOf: ({ status }) => status,
};

const CONTAINER_CREDENTIALS: Protocol = {
  contentType: 'application/json',
  read: ({ params, headers }) => containerRequestIn(params as Role, headers.authorization),
  granted: sessionJson,
  refused: errorJson,
  statusOf: containerStatusOf,
};

function send(reply: FastifyReply, status: number, type: string, bodyFor: (requestId: string) => string): FastifyReply {
  const requestId = randomUUID();
  return reply
    .code(status)
    .headers({ 'x-amzn-requestid': requestId, 'cache-control': 'no-store' })
    .type(type)
    .send(bodyFor(requestId));
}

function sendError(reply: FastifyReply, protocol: Protocol, error: StsError): FastifyReply {
  return send(reply, protocol.statusOf(error), protocol.contentType, (id) => protocol.refused(error, id));
}

/** The router's own answer repeats the URL, which may hold a token. */
export function onMalformedUrl(reply: FastifyReply): void {
  sendError(reply, WEB_IDENTITY, new StsError('ValidationError', 'the URL is malformed'));
}

export function addRoutes(app: FastifyInstance, { exchange, hasStarted, registry, log }: RouteParts): void {
  const answers = new Counter({
    name: 'tenantry_sts_requests_total',
    help: 'Requests for a short-lived key, by how they ended.',
    labelNames: ['namespace', 'result'],
    registers: [registry],
  });
  const fieldsToLog = ({ caller, namespace: claimed, accessKey }: RequestFacts): object => ({
    namespace: caller?.namespace ?? claimed,
    serviceAccount: caller?.serviceAccount,
    pod: caller?.pod,
    accessKeyResource: accessKey,
  });

  function refuse(
    reply: FastifyReply,
    cause: unknown,
    facts: RequestFacts = {},
    protocol: Protocol = WEB_IDENTITY,
  ): FastifyReply {
    const error = asStsError(cause);
    answers.inc({ namespace: facts.namespace ?? '', result: error.code });
    // Only what has passed the limit of its namespace is logged, or a flood would fill the log.
    const isLogged =
      error.code === 'InternalFailure' ||
      error.detail !== undefined ||
      (error.code === 'InvalidIdentityToken' && facts.namespace);
    if (isLogged) log.warn({ ...fieldsToLog(facts), code: error.code }, error.detail ?? error.message);
    return sendError(reply, protocol, error);
  }

  async function answer(protocol: Protocol, incoming: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const facts: RequestFacts = {};
    try {
      if (!hasStarted()) throw new StsError('ServiceUnavailable', 'tenantry sts is starting');
      const request = protocol.read(incoming);
      const session = await exchange.answer(request, facts);
      answers.inc({ namespace: facts.caller?.namespace, result: 'ok' });
      log.info({ ...fieldsToLog(facts), expiresAt: session.expiresAt }, 'gave a short-lived key');
      return send(reply, 200, protocol.contentType, (id) =>
        protocol.granted(session, request, facts.caller?.subject ?? '', id),
      );
    } catch (error) {
      return refuse(reply, error, facts, protocol);
    }
  }

  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'string' }, (_request, body, done) => done(null, body));
  app.route({
    method: ['GET', 'POST'],
    url: '/',
    bodyLimit: LONGEST_REQUEST_BYTES,
    handler: (incoming, reply) => answer(WEB_IDENTITY, incoming, reply),
  });
  app.get(credentialsPathOf({ account: ':account', namespace: ':namespace', keyring: ':keyring' }), (incoming, reply) =>
    answer(CONTAINER_CREDENTIALS, incoming, reply),
  );
  app.get(ABOUT_PATH, async (_request, reply) =>
    hasStarted() ? reply.send(await exchange.about()) : reply.code(503).send(),
  );
  app.setErrorHandler((error, _request, reply) => refuse(reply, error));
  // Fastify's own handler logs and repeats the URL, which may hold a token.
  app.setNotFoundHandler((_request, reply) => refuse(reply, new StsError('InvalidAction', 'send the request to /')));
}
