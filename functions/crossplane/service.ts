import type { MethodDefinition } from '@grpc/grpc-js';
import protobuf, { type FieldBase, type Root } from 'protobufjs';
import type { RunFunctionRequest, RunFunctionResponse } from './messages.ts';
import { FUNCTION_FILE, METHOD, PACKAGE, SERVICE, STANDARD_FILES, STRUCT, type Field } from './protocol.ts';
import { readStruct, writeStruct } from './struct.ts';
import { excessInRequest } from './message-size.ts';

/** A request that is too large is not decoded. gRPC would not pass on the text of an error. */
export type Received = RunFunctionRequest | { excess: string };

function codecField(name: string, id: number, { type, shape }: Field): FieldBase {
  if (shape === 'map') return new protobuf.MapField(name, id, 'string', type);
  return new protobuf.Field(name, id, type, shape === 'list' ? 'repeated' : undefined);
}

function codecs(): Root {
  const root = new protobuf.Root();
  for (const { scope, messages, enums } of [...STANDARD_FILES, FUNCTION_FILE]) {
    const namespace = root.define(scope);
    for (const [name, values] of Object.entries(enums)) namespace.add(new protobuf.Enum(name, values));
    for (const [name, fields] of Object.entries(messages)) {
      const message = new protobuf.Type(name);
      Object.entries(fields).forEach(([key, field], index) => message.add(codecField(key, index + 1, field)));
      namespace.add(message);
    }
  }
  root.resolveAll();
  Object.assign(root.lookupType(STRUCT), { encode: writeStruct, decode: readStruct });
  return root;
}

export function runFunctionMethod(): MethodDefinition<Received, RunFunctionResponse> {
  const root = codecs();
  const request = root.lookupType(`${PACKAGE}.${METHOD.request}`);
  const response = root.lookupType(`${PACKAGE}.${METHOD.response}`);
  return {
    path: `/${PACKAGE}.${SERVICE}/${METHOD.name}`,
    requestStream: false,
    responseStream: false,
    requestSerialize: (message) => Buffer.from(request.encode(message).finish()),
    requestDeserialize(bytes) {
      const excess = excessInRequest(bytes);
      return excess ? { excess } : (request.decode(bytes) as unknown as RunFunctionRequest);
    },
    responseSerialize: (message) => Buffer.from(response.encode(message).finish()),
    responseDeserialize: (bytes) => response.decode(bytes) as unknown as RunFunctionResponse,
  };
}
