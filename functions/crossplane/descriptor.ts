import type { ReflectionService } from '@grpc/reflection';
import descriptor from 'protobufjs/ext/descriptor/index.js';

// The SDK ships codecs without descriptors, and server reflection needs one.
// Each message lists its fields by number, as "type name"; "[]" is repeated, and "{}" is a map with string keys.
const PACKAGE = 'apiextensions.fn.proto.v1';
const STRUCT = '.google.protobuf.Struct';
const MESSAGES: Record<string, string[]> = {
  RunFunctionRequest: [
    'RequestMeta meta',
    'State observed',
    'State desired',
    `${STRUCT} input`,
    `${STRUCT} context`,
    '{}Resources extra_resources',
    '{}Credentials credentials',
    '{}Resources required_resources',
  ],
  RunFunctionResponse: [
    'ResponseMeta meta',
    'State desired',
    '[]Result results',
    `${STRUCT} context`,
    'Requirements requirements',
    '[]Condition conditions',
  ],
  RequestMeta: ['string tag'],
  ResponseMeta: ['string tag', '.google.protobuf.Duration ttl'],
  State: ['Resource composite', '{}Resource resources'],
  Resource: [`${STRUCT} resource`, '{}bytes connection_details', 'Ready ready'],
  Resources: ['[]Resource items'],
  Credentials: ['CredentialData credential_data'],
  CredentialData: ['{}bytes data'],
  Requirements: ['{}ResourceSelector extra_resources', '{}ResourceSelector resources'],
  ResourceSelector: [
    'string api_version',
    'string kind',
    'string match_name',
    'MatchLabels match_labels',
    'string namespace',
  ],
  MatchLabels: ['{}string labels'],
  Result: ['Severity severity', 'string message', 'string reason'],
  Condition: ['string type', 'Status status', 'string reason', 'string message'],
};
const ENUMS: Record<string, string[]> = {
  Ready: ['UNSPECIFIED', 'TRUE', 'FALSE'].map((value) => `READY_${value}`),
  Severity: ['UNSPECIFIED', 'FATAL', 'WARNING', 'NORMAL'].map((value) => `SEVERITY_${value}`),
  Status: ['UNSPECIFIED', 'UNKNOWN', 'TRUE', 'FALSE'].map((value) => `STATUS_CONDITION_${value}`),
};
const STRUCT_MESSAGES: Record<string, string[]> = {
  Struct: ['{}Value fields'],
  Value: [
    'NullValue null_value',
    'double number_value',
    'string string_value',
    'bool bool_value',
    'Struct struct_value',
    'ListValue list_value',
  ],
  ListValue: ['[]Value values'],
};

const camelCase = (name: string): string => name.replace(/_(.)/g, (_match, letter: string) => letter.toUpperCase());

function describeMessage(scope: string, name: string, fields: string[], enums: string[]): object {
  const nestedType: object[] = [];
  const field = fields.map((text, index) => {
    const [, shape, type = '', fieldName = ''] = /^(\[\]|\{\})?(\S+) (\S+)$/.exec(text) ?? [];
    const common = {
      name: fieldName,
      jsonName: camelCase(fieldName),
      number: index + 1,
      label: shape ? 'LABEL_REPEATED' : 'LABEL_OPTIONAL',
    };
    if (shape === '{}') {
      const entry = camelCase(`_${fieldName}_entry`);
      nestedType.push({
        ...describeMessage(scope, entry, ['string key', `${type} value`], enums),
        options: { mapEntry: true },
      });
      return { ...common, type: 'TYPE_MESSAGE', typeName: `.${scope}.${name}.${entry}` };
    }
    const choice = name === 'Value' ? { oneofIndex: 0 } : {};
    if (/^[a-z]/.test(type)) return { ...common, ...choice, type: `TYPE_${type.toUpperCase()}` };
    const typeName = type.startsWith('.') ? type : `.${scope}.${type}`;
    return { ...common, ...choice, type: enums.includes(type) ? 'TYPE_ENUM' : 'TYPE_MESSAGE', typeName };
  });
  return { name, field, nestedType, oneofDecl: name === 'Value' ? [{ name: 'kind' }] : [] };
}

function describeFile(
  name: string,
  scope: string,
  messages: Record<string, string[]>,
  enums: Record<string, string[]>,
  more?: object,
): Buffer {
  const { FileDescriptorProto } = descriptor;
  const file = FileDescriptorProto.fromObject({
    name,
    package: scope,
    syntax: 'proto3',
    messageType: Object.entries(messages).map(([message, fields]) =>
      describeMessage(scope, message, fields, Object.keys(enums)),
    ),
    enumType: Object.entries(enums).map(([type, values]) => ({
      name: type,
      value: values.map((value, number) => ({ name: value, number })),
    })),
    ...more,
  });
  return Buffer.from(FileDescriptorProto.encode(file).finish());
}

export function describeService(): ConstructorParameters<typeof ReflectionService>[0] {
  const [struct, duration] = ['google/protobuf/struct.proto', 'google/protobuf/duration.proto'];
  const method = {
    name: 'RunFunction',
    inputType: `.${PACKAGE}.RunFunctionRequest`,
    outputType: `.${PACKAGE}.RunFunctionResponse`,
  };
  const service = [{ name: 'FunctionRunnerService', method: [method] }];
  const fileDescriptorProtos = [
    describeFile(struct, 'google.protobuf', STRUCT_MESSAGES, { NullValue: ['NULL_VALUE'] }),
    describeFile(duration, 'google.protobuf', { Duration: ['int64 seconds', 'int32 nanos'] }, {}),
    describeFile('run_function.proto', PACKAGE, MESSAGES, ENUMS, { dependency: [struct, duration], service }),
  ];
  return { [PACKAGE]: { format: 'Protocol Buffer 3 EnumDescriptorProto', type: {}, fileDescriptorProtos } };
}
