import { isDeepStrictEqual as equal } from 'node:util';
import { inputKey } from '../../schemas/inputs.ts';
import { inputsOf } from '../../schemas/kinds/definitions.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import type { ItemStatus, Verdict } from '../../schemas/status.ts';
import type { Lookup } from './observed.ts';
import { pending } from './verdicts.ts';

const progressing = (message: string): Verdict => pending('Progressing', message);
const NOT_CREATED = progressing('waiting to be created');
const NOT_UPDATED = progressing("waiting for its spec to match the Tenant's");
const NOT_SEEN = progressing('waiting for the worker');
const DELETING = pending('Deleting', 'being deleted');

function reported(observed: KubeObject): Verdict | undefined {
  const { phase, reason = '', message = '', cause, observedGeneration } = (observed.status ?? {}) as ItemStatus;
  return phase && observedGeneration === observed.metadata.generation ? { phase, reason, message, cause } : undefined;
}

/** The state of a child that is on its way out. */
export function departure(observed: KubeObject): Verdict {
  const state = observed.metadata.deletionTimestamp ? reported(observed) : undefined;
  return state && state.phase !== 'Ready' ? state : DELETING;
}

/** What the worker says of an ObjectStore or item, unless that is behind its spec or its inputs. */
export function readiness(desired: KubeObject, observed: KubeObject | undefined, related?: Lookup): Verdict {
  if (!observed) return NOT_CREATED;
  if (observed.metadata.deletionTimestamp) return departure(observed);
  if (!equal(desired.spec, observed.spec)) return NOT_UPDATED;
  const state = reported(observed);
  if (!state) return NOT_SEEN;
  if (!related) return state;
  for (const input of inputsOf(desired)) {
    // The worker's verdict can be out of date only for an input that it has read.
    const seen = (observed.status as ItemStatus).inputs?.[inputKey(input)];
    const current = related.get(input.kind, input.name)?.metadata.resourceVersion ?? '';
    if (seen !== undefined && seen !== current)
      return progressing(`waiting for the worker to see the change to ${input.kind} ${input.name}`);
  }
  return state;
}
