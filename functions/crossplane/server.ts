import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Server, ServerCredentials, status, type handleUnaryCall, type MethodDefinition } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { LIMITS } from '../../schemas/validation/limits.ts';
import type { ComposeOptions } from '../compose/observed.ts';
import type { RunFunctionRequest, RunFunctionResponse } from './messages.ts';
import { describeService } from './reflection.ts';
import { runFunction } from './run-function.ts';
import { PACKAGE, protocolTypes } from './protocol.ts';
import { readStruct, writeStruct } from './struct.ts';
import { excessInRequest } from './message-size.ts';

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

/** A request that is too large is not decoded. The reason is passed as a value, since gRPC drops an error's text. */
export type Received = RunFunctionRequest | { excess: string };

export function runFunctionMethod(): MethodDefinition<Received, RunFunctionResponse> {
  const root = protocolTypes();
  Object.assign(root.lookupType('google.protobuf.Struct'), { encode: writeStruct, decode: readStruct });
  const request = root.lookupType(`${PACKAGE}.RunFunctionRequest`);
  const response = root.lookupType(`${PACKAGE}.RunFunctionResponse`);
  return {
    path: `/${PACKAGE}.FunctionRunnerService/RunFunction`,
    requestStream: false,
    responseStream: false,
    requestSerialize: (message) => Buffer.from(request.encode(message).finish()),
    requestDeserialize(bytes) {
      const excess = excessInRequest(bytes, request);
      return excess ? { excess } : (request.decode(bytes) as unknown as RunFunctionRequest);
    },
    responseSerialize: (message) => Buffer.from(response.encode(message).finish()),
    responseDeserialize: (bytes) => response.decode(bytes) as unknown as RunFunctionResponse,
  };
}
