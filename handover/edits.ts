import type { Kind } from '../schemas/kinds/definitions.ts';
import type { KubeObject } from '../schemas/resource.ts';
import { CORE, ours, pathOf } from '../kube/api.ts';
import type { KubeClient } from '../kube/client.ts';

/** One step of a handover. If a run is cut off, the next run plans the step again unless it is done. */
export interface Edit {
  subject: string;
  text: string;
  run(): Promise<unknown>;
}

function send(
  client: KubeClient,
  { kind, metadata }: KubeObject,
  subresource: string,
  contentType: string,
  body: object,
): Promise<KubeObject> {
  const path =
    pathOf(kind === 'Secret' ? CORE.Secret : ours(kind as Kind), metadata.namespace, metadata.name) + subresource;
  return client.request({ operation: `update ${kind} ${metadata.name}`, method: 'PATCH', path, contentType, body });
}

/** Null removes a field. */
export function merge(client: KubeClient, object: KubeObject, change: object, subresource = ''): Promise<KubeObject> {
  return send(client, object, subresource, 'application/merge-patch+json', change);
}

export function replaceStatus(client: KubeClient, object: KubeObject, value: object): Promise<KubeObject> {
  return send(client, object, '/status', 'application/json-patch+json', [{ op: 'add', path: '/status', value }]);
}
