import type { MethodDefinition } from '@grpc/grpc-js';
import type { RunFunctionRequest, RunFunctionResponse } from './messages.ts';
import { PACKAGE, protocolTypes } from './protocol.ts';
import { readStruct, writeStruct } from './struct.ts';
import { excessInRequest } from './message-size.ts';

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
