// Crossplane's function protocol, from which the codecs, the size check and server reflection are all made.
import protobuf from 'protobufjs';

export const PACKAGE = 'apiextensions.fn.proto.v1';

export const Ready = { READY_UNSPECIFIED: 0, READY_TRUE: 1, READY_FALSE: 2 } as const;
export const Severity = { SEVERITY_FATAL: 1, SEVERITY_WARNING: 2 } as const;
export const Status = { STATUS_CONDITION_TRUE: 2, STATUS_CONDITION_FALSE: 3 } as const;

const SOURCE = `
syntax = "proto3";
package ${PACKAGE};

service FunctionRunnerService { rpc RunFunction(RunFunctionRequest) returns (RunFunctionResponse); }

message RunFunctionRequest {
  RequestMeta meta = 1;
  State observed = 2;
  State desired = 3;
  google.protobuf.Struct input = 4;
  google.protobuf.Struct context = 5;
  map<string, Resources> extra_resources = 6;
  map<string, Credentials> credentials = 7;
  map<string, Resources> required_resources = 8;
  map<string, Schema> required_schemas = 9;
}
message RunFunctionResponse {
  ResponseMeta meta = 1;
  State desired = 2;
  repeated Result results = 3;
  google.protobuf.Struct context = 4;
  Requirements requirements = 5;
  repeated Condition conditions = 6;
  google.protobuf.Struct output = 7;
}
message RequestMeta { string tag = 1; repeated Capability capabilities = 2; }
message ResponseMeta { string tag = 1; google.protobuf.Duration ttl = 2; }
message State { Resource composite = 1; map<string, Resource> resources = 2; }
message Resource { google.protobuf.Struct resource = 1; map<string, bytes> connection_details = 2; Ready ready = 3; }
message Resources { repeated Resource items = 1; }
message Credentials { oneof source { CredentialData credential_data = 1; } }
message CredentialData { map<string, bytes> data = 1; }
message Requirements {
  map<string, ResourceSelector> extra_resources = 1;
  map<string, ResourceSelector> resources = 2;
  map<string, SchemaSelector> schemas = 3;
}
message ResourceSelector {
  string api_version = 1;
  string kind = 2;
  oneof match { string match_name = 3; MatchLabels match_labels = 4; }
  optional string namespace = 5;
}
message MatchLabels { map<string, string> labels = 1; }
message SchemaSelector { string api_version = 1; string kind = 2; }
message Schema { google.protobuf.Struct openapi_v3 = 1; }
message Result { Severity severity = 1; string message = 2; optional string reason = 3; optional Target target = 4; }
message Condition {
  string type = 1;
  Status status = 2;
  string reason = 3;
  optional string message = 4;
  optional Target target = 5;
}

enum Ready { READY_UNSPECIFIED = 0; READY_TRUE = 1; READY_FALSE = 2; }
enum Severity { SEVERITY_UNSPECIFIED = 0; SEVERITY_FATAL = 1; SEVERITY_WARNING = 2; SEVERITY_NORMAL = 3; }
enum Target { TARGET_UNSPECIFIED = 0; TARGET_COMPOSITE = 1; TARGET_COMPOSITE_AND_CLAIM = 2; }
enum Status {
  STATUS_CONDITION_UNSPECIFIED = 0;
  STATUS_CONDITION_UNKNOWN = 1;
  STATUS_CONDITION_TRUE = 2;
  STATUS_CONDITION_FALSE = 3;
}
enum Capability {
  CAPABILITY_UNSPECIFIED = 0;
  CAPABILITY_CAPABILITIES = 1;
  CAPABILITY_REQUIRED_RESOURCES = 2;
  CAPABILITY_CREDENTIALS = 3;
  CAPABILITY_CONDITIONS = 4;
  CAPABILITY_REQUIRED_SCHEMAS = 5;
}`;

export function protocolTypes(): protobuf.Root {
  const root = new protobuf.Root();
  for (const file of ['struct', 'duration'])
    root.addJSON(protobuf.common.get(`google/protobuf/${file}.proto`)?.nested ?? {});
  protobuf.parse(SOURCE, root);
  root.resolveAll();
  return root;
}
