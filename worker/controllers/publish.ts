import type { Resource } from '../../schemas/resource.ts';
import { summarize, type Condition, type ItemStatus, type Verdict } from '../../schemas/status.ts';
import type { EventRecorder } from '../../kube/events.ts';
import type { ObjectWriter } from '../../kube/writes.ts';
import { isWaiting } from '../../schemas/reasons/reasons.ts';

const isUneventful = (reason: string): boolean => reason === 'Progressing' || reason === 'Paused' || isWaiting(reason);

/** Writes a status if it differs, with an Event when the phase or reason has changed. */
export async function publish<T extends Resource<unknown, ItemStatus>>(
  writer: ObjectWriter<T>,
  events: EventRecorder,
  fields: ItemStatus,
  verdict: Verdict,
  conditions: Condition[],
): Promise<void> {
  const { metadata, status: before } = writer.object;
  const summary = summarize(verdict, conditions, before?.conditions, metadata.generation ?? 0, new Date());
  const inputs = Object.keys(fields.inputs ?? {}).length > 0 ? fields.inputs : undefined;
  await writer.setStatus({ ...fields, inputs, cause: undefined, ...summary });
  const { phase, reason, message } = verdict;
  // An edit that fails gets an Event even if the spec before it failed for the same reason.
  const isNewFailure = phase !== 'Ready' && before?.observedGeneration !== metadata.generation;
  if (phase === before?.phase && reason === before.reason && !isNewFailure) return;
  if (reason !== 'Reconciled' && !isUneventful(reason))
    events.record(writer.object, { type: 'Warning', reason, message });
  else if (phase === 'Ready' && !isUneventful(before?.reason ?? 'Progressing'))
    events.record(writer.object, { type: 'Normal', reason, message });
}
