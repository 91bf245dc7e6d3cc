import type { ReflectionService } from '@grpc/reflection';
import descriptor from 'protobufjs/ext/descriptor/index.js';
import { FUNCTION_FILE, METHOD, PACKAGE, SERVICE, STANDARD_FILES, type Field, type ProtocolFile } from './protocol.ts';

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const entryName = (field: string): string => `${field.charAt(0).toUpperCase()}${field.slice(1)}Entry`;

/** In a descriptor, an optional field is the only member of a choice that is named after it. */
function choiceOf([name, { shape, choice }]: [string, Field]): string | undefined {
  return shape === 'optional' ? `_${snakeCase(name)}` : choice;
}

function describeType({ scope, enums }: ProtocolFile, type: string): object {
  if (/^[a-z]/.test(type)) return { type: `TYPE_${type.toUpperCase()}` };
  return {
    type: type in enums ? 'TYPE_ENUM' : 'TYPE_MESSAGE',
    typeName: type.startsWith('.') ? type : `.${scope}.${type}`,
  };
}

function describeMessage(file: ProtocolFile, message: string, fields: Record<string, Field>): object {
  const entries = Object.entries(fields);
  const choices = [...new Set(entries.flatMap((entry) => choiceOf(entry) ?? []))];
  const field = entries.map((entry, index) => {
    const [name, { type, shape }] = entry;
    const choice = choiceOf(entry);
    return {
      name: snakeCase(name),
      jsonName: name,
      number: index + 1,
      label: shape === 'list' || shape === 'map' ? 'LABEL_REPEATED' : 'LABEL_OPTIONAL',
      ...describeType(file, shape === 'map' ? `${message}.${entryName(name)}` : type),
      ...(choice && { oneofIndex: choices.indexOf(choice), proto3Optional: shape === 'optional' }),
    };
  });
  const nestedType = entries
    .filter(([, { shape }]) => shape === 'map')
    .map(([name, { type }]) => ({
      ...describeMessage(file, entryName(name), { key: { type: 'string' }, value: { type } }),
      options: { mapEntry: true },
    }));
  return { name: message, field, nestedType, oneofDecl: choices.map((name) => ({ name })) };
}

function describeFile(file: ProtocolFile, more?: object): Buffer {
  const { FileDescriptorProto } = descriptor;
  const description = FileDescriptorProto.fromObject({
    name: file.name,
    package: file.scope,
    syntax: 'proto3',
    messageType: Object.entries(file.messages).map(([name, fields]) => describeMessage(file, name, fields)),
    enumType: Object.entries(file.enums).map(([type, values]) => ({
      name: type,
      value: Object.entries(values).map(([name, number]) => ({ name, number })),
    })),
    ...more,
  });
  return Buffer.from(FileDescriptorProto.encode(description).finish());
}

/** The descriptors that protobufjs derives from its own types leave out imports, which clients insist on. */
export function describeService(): ConstructorParameters<typeof ReflectionService>[0] {
  const method = {
    name: METHOD.name,
    inputType: `.${PACKAGE}.${METHOD.request}`,
    outputType: `.${PACKAGE}.${METHOD.response}`,
  };
  const fileDescriptorProtos = [
    ...STANDARD_FILES.map((file) => describeFile(file)),
    describeFile(FUNCTION_FILE, {
      dependency: STANDARD_FILES.map(({ name }) => name),
      service: [{ name: SERVICE, method: [method] }],
    }),
  ];
  return { [PACKAGE]: { format: 'Protocol Buffer 3 EnumDescriptorProto', type: {}, fileDescriptorProtos } };
}
