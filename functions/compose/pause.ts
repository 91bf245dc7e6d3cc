// A Tenant's pause is passed to its store, which holds every item on it.
import { GROUP, PAUSED_ANNOTATION, type KubeObject } from '../../schemas/resource.ts';
import { annotated, annotateStore } from './children.ts';

/** Tells this pause from one that a person put on the store. */
const BY_TENANT = `${GROUP}/paused-by-tenant`;

export const withPause = (children: KubeObject[]): KubeObject[] =>
  annotateStore(annotateStore(children, PAUSED_ANNOTATION), BY_TENANT);

/** A store that is kept as it is, for a Tenant that is refused or deleted, would otherwise stay paused. */
export function withoutPause(children: KubeObject[]): KubeObject[] {
  return children.map((child) =>
    child.metadata.annotations?.[BY_TENANT]
      ? annotated(child, { [PAUSED_ANNOTATION]: undefined, [BY_TENANT]: undefined })
      : child,
  );
}
