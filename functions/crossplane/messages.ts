// The messages of protocol.ts as objects. A message that was not sent reads as null.
import type { Capability, Ready, Severity, Status, Target } from './protocol.ts';

type ValueOf<Enum> = Enum[keyof Enum];

export interface Resource {
  resource?: object | null;
  connectionDetails?: Record<string, Uint8Array>;
  ready?: ValueOf<typeof Ready>;
}

export interface State {
  composite?: Resource | null;
  resources?: Record<string, Resource>;
}

export interface SchemaSelector {
  apiVersion: string;
  kind: string;
}

/** Without a namespace, labels match in every namespace. */
export type ResourceSelector = SchemaSelector & { namespace?: string } & (
    { matchName: string } | { matchLabels: { labels: Record<string, string> } }
  );

export interface Result {
  severity: ValueOf<typeof Severity>;
  message: string;
  reason?: string;
  target?: ValueOf<typeof Target>;
}

export interface Condition {
  type: string;
  status: ValueOf<typeof Status>;
  reason: string;
  message?: string;
  target?: ValueOf<typeof Target>;
}

export interface RunFunctionRequest {
  meta: { tag: string; capabilities: ValueOf<typeof Capability>[] } | null;
  observed: State | null;
  desired: State | null;
  input: object | null;
  context: object | null;
  extraResources: Record<string, { items: Resource[] }>;
  credentials: Record<string, { credentialData: { data: Record<string, Uint8Array> } | null }>;
  requiredResources: Record<string, { items: Resource[] }>;
  requiredSchemas: Record<string, { openapiV3: object | null }>;
}

export interface RunFunctionResponse {
  meta: { tag: string; ttl?: { seconds: number; nanos?: number } };
  desired: State | null;
  results: Result[];
  context: object | null;
  requirements?: {
    extraResources?: Record<string, ResourceSelector>;
    resources?: Record<string, ResourceSelector>;
    schemas?: Record<string, SchemaSelector>;
  };
  conditions?: Condition[];
  output?: object;
}
