// Crossplane's function protocol as data, from which both the codecs and server reflection are made.
export const PACKAGE = 'apiextensions.fn.proto.v1';
export const SERVICE = 'FunctionRunnerService';
export const METHOD = { name: 'RunFunction', request: 'RunFunctionRequest', response: 'RunFunctionResponse' };

export interface Field {
  type: string;
  /** A map's keys are strings. An optional field tells absent from empty. */
  shape?: 'list' | 'map' | 'optional';
  /** Names a group of fields of which at most one is set. */
  choice?: string;
}

export interface ProtocolFile {
  name: string;
  scope: string;
  /** A message's fields are numbered from 1, in the order given. */
  messages: Record<string, Record<string, Field>>;
  enums: Record<string, Record<string, number>>;
}

const one = (type: string): Field => ({ type });
const list = (type: string): Field => ({ type, shape: 'list' });
const map = (type: string): Field => ({ type, shape: 'map' });
const optional = (type: string): Field => ({ type, shape: 'optional' });
const either = (choice: string, type: string): Field => ({ type, choice });

export const STRUCT = '.google.protobuf.Struct';

export const Ready = { READY_UNSPECIFIED: 0, READY_TRUE: 1, READY_FALSE: 2 } as const;
export const Severity = {
  SEVERITY_UNSPECIFIED: 0,
  SEVERITY_FATAL: 1,
  SEVERITY_WARNING: 2,
  SEVERITY_NORMAL: 3,
} as const;
export const Status = {
  STATUS_CONDITION_UNSPECIFIED: 0,
  STATUS_CONDITION_UNKNOWN: 1,
  STATUS_CONDITION_TRUE: 2,
  STATUS_CONDITION_FALSE: 3,
} as const;
export const Target = { TARGET_UNSPECIFIED: 0, TARGET_COMPOSITE: 1, TARGET_COMPOSITE_AND_CLAIM: 2 } as const;
export const Capability = {
  CAPABILITY_UNSPECIFIED: 0,
  CAPABILITY_CAPABILITIES: 1,
  CAPABILITY_REQUIRED_RESOURCES: 2,
  CAPABILITY_CREDENTIALS: 3,
  CAPABILITY_CONDITIONS: 4,
  CAPABILITY_REQUIRED_SCHEMAS: 5,
} as const;

export const FUNCTION_FILE: ProtocolFile = {
  name: 'run_function.proto',
  scope: PACKAGE,
  enums: { Ready, Severity, Status, Target, Capability },
  messages: {
    RunFunctionRequest: {
      meta: one('RequestMeta'),
      observed: one('State'),
      desired: one('State'),
      input: optional(STRUCT),
      context: optional(STRUCT),
      extraResources: map('Resources'),
      credentials: map('Credentials'),
      requiredResources: map('Resources'),
      requiredSchemas: map('Schema'),
    },
    RunFunctionResponse: {
      meta: one('ResponseMeta'),
      desired: one('State'),
      results: list('Result'),
      context: optional(STRUCT),
      requirements: one('Requirements'),
      conditions: list('Condition'),
      output: optional(STRUCT),
    },
    RequestMeta: { tag: one('string'), capabilities: list('Capability') },
    ResponseMeta: { tag: one('string'), ttl: optional('.google.protobuf.Duration') },
    State: { composite: one('Resource'), resources: map('Resource') },
    Resource: { resource: one(STRUCT), connectionDetails: map('bytes'), ready: one('Ready') },
    Resources: { items: list('Resource') },
    Credentials: { credentialData: either('source', 'CredentialData') },
    CredentialData: { data: map('bytes') },
    Requirements: {
      extraResources: map('ResourceSelector'),
      resources: map('ResourceSelector'),
      schemas: map('SchemaSelector'),
    },
    ResourceSelector: {
      apiVersion: one('string'),
      kind: one('string'),
      matchName: either('match', 'string'),
      matchLabels: either('match', 'MatchLabels'),
      namespace: optional('string'),
    },
    MatchLabels: { labels: map('string') },
    SchemaSelector: { apiVersion: one('string'), kind: one('string') },
    Schema: { openapiV3: optional(STRUCT) },
    Result: {
      severity: one('Severity'),
      message: one('string'),
      reason: optional('string'),
      target: optional('Target'),
    },
    Condition: {
      type: one('string'),
      status: one('Status'),
      reason: one('string'),
      message: optional('string'),
      target: optional('Target'),
    },
  },
};

export const STANDARD_FILES: ProtocolFile[] = [
  {
    name: 'google/protobuf/duration.proto',
    scope: 'google.protobuf',
    enums: {},
    messages: { Duration: { seconds: one('int64'), nanos: one('int32') } },
  },
  {
    name: 'google/protobuf/struct.proto',
    scope: 'google.protobuf',
    enums: { NullValue: { NULL_VALUE: 0 } },
    messages: {
      Struct: { fields: map('Value') },
      ListValue: { values: list('Value') },
      Value: {
        nullValue: either('kind', 'NullValue'),
        numberValue: either('kind', 'double'),
        stringValue: either('kind', 'string'),
        boolValue: either('kind', 'bool'),
        structValue: either('kind', 'Struct'),
        listValue: either('kind', 'ListValue'),
      },
    },
  },
];
