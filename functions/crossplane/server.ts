import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  FunctionRunnerServiceService,
  type RunFunctionRequest,
  type RunFunctionResponse,
} from '@crossplane-org/function-sdk-typescript';
import { Server, ServerCredentials, type handleUnaryCall } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { LIMITS } from '../../schemas/limits.ts';
import type { ComposeOptions } from '../compose/observed.ts';
import { describeService } from './descriptor.ts';
import { runFunction } from './run-function.ts';

/** The SDK's own credentials let a client in without a certificate. */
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
  const handler: handleUnaryCall<RunFunctionRequest, RunFunctionResponse> = (call, reply) =>
    reply(null, runFunction(call.request, new Date(), options, onBug));
  server.addService(FunctionRunnerServiceService, { runFunction: handler });
  new ReflectionService(describeService()).addToServer(server);
  return server;
}
