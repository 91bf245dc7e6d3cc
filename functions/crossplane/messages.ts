// The fields of protocol.ts that we use, as objects. A message that was not sent reads as null.
import type { Ready, Severity, Status } from './protocol.ts';

type ValueOf<Enum> = Enum[keyof Enum];

export interface Resource {
  resource?: object | null;
  ready?: ValueOf<typeof Ready>;
}

export interface Composition {
  composite?: Resource | null;
  resources?: Record<string, Resource>;
}

/** Without a namespace, labels match in every namespace. */
export type ResourceSelector = { apiVersion: string; kind: string; namespace?: string } & (
  { matchName: string } | { matchLabels: { labels: Record<string, string> } }
);

export interface Result {
  severity: ValueOf<typeof Severity>;
  message: string;
  reason?: string;
}

export interface Condition {
  type: string;
  status: ValueOf<typeof Status>;
  reason: string;
  message?: string;
}

export interface RunFunctionRequest {
  meta: { tag: string } | null;
  observed: Composition | null;
  desired: Composition | null;
  context: object | null;
  requiredResources: Record<string, { items: Resource[] }>;
}

export interface RunFunctionResponse {
  meta: { tag: string; ttl?: { seconds: number } };
  desired: Composition | null;
  results: Result[];
  context: object | null;
  requirements?: { resources: Record<string, ResourceSelector> };
  conditions?: Condition[];
}
