import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Server, ServerCredentials, status, type handleUnaryCall } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { LIMITS } from '../../schemas/validation/limits.ts';
import type { ComposeOptions } from '../compose/observed.ts';
import type { RunFunctionResponse } from './messages.ts';
import { describeService } from './reflection.ts';
import { runFunction } from './run-function.ts';
import { runFunctionMethod, type Received } from './service.ts';

/** Requests hold Secrets, so a client must show a certificate from the same CA. */
export function mutualTls(folder: string): ServerCredentials {
  const read = (file: string): Buffer => readFileSync(join(folder, file));
  return ServerCredentials.createSsl(
    read('ca.crt'),
    [{ private_key: read('tls.key'), cert_chain: read('tls.crt') }],
    true,
  );
}

export function functionServer(options: ComposeOptions, onBug: (error: unknown) => void): Server {
  const server = new Server({ 'grpc.max_receive_message_length': LIMITS.hookRequestBytes });
  const handler: handleUnaryCall<Received, RunFunctionResponse> = ({ request }, reply) => {
    if ('excess' in request) reply({ code: status.RESOURCE_EXHAUSTED, details: request.excess });
    else reply(null, runFunction(request, new Date(), options, onBug));
  };
  server.addService({ runFunction: runFunctionMethod() }, { runFunction: handler });
  new ReflectionService(describeService()).addToServer(server);
  return server;
}
