import { isDeepStrictEqual as equal } from 'node:util';
import { HIDDEN, type EventTargetFacts } from '../../../backends/contract/events.ts';
import { EVENT_TARGET_TYPES } from '../../../schemas/kinds/event-target/event-target.ts';
import { defined } from '../../../schemas/values/json.ts';
import type { Survey } from '../../store/survey.ts';
import { entryOf } from './values.ts';

function whyLeftOut({ name, type, enabled, isFixed }: EventTargetFacts, all: EventTargetFacts[]): string | undefined {
  if (isFixed) return "the server's variables define it";
  if (!enabled) return 'it is turned off';
  if (!EVENT_TARGET_TYPES.some((known) => known === type)) return `no field expresses the type ${type}`;
  return all.filter((other) => other.name === name).length > 1
    ? 'a target of another type has the same name'
    : undefined;
}

/** `uses`: the fields that say what the target is for. */
function surveyTarget(target: EventTargetFacts, all: EventTargetFacts[], uses: object, survey: Survey): object[] {
  const { name, values, others } = target;
  const why = whyLeftOut(target, all);
  const unexpressed = Object.keys(others).join(', ');
  if (why ?? unexpressed) survey.leaveOut('EventTarget', name, why ?? `its ${unexpressed}`, why !== undefined);
  if (why) return [];
  const entry = { ...entryOf(target), ...uses };
  if (!(values.token ?? values.password)) return survey.entry('EventTarget', entry);
  const { token, username, password } = values;
  const secret = [token, password].includes(HIDDEN) ? undefined : defined(token ? { token } : { username, password });
  return survey.entryWithSecret('EventTarget', entry, secret as Record<string, string> | undefined);
}

export async function surveyTargets(survey: Survey): Promise<object[]> {
  const { eventTargets, auditTargets } = survey.backend;
  // Asked for together, they share one slow read on MinIO.
  const [forEvents = [], forAudit = []] = await Promise.all([eventTargets?.list(true), auditTargets?.list(true)]);
  const isTwin = (target: EventTargetFacts, audit: EventTargetFacts): boolean =>
    [target, audit].every(({ enabled, isFixed }) => enabled && !isFixed) &&
    equal([target.name, target.type, auditTargets?.asStored(target.values)], [audit.name, audit.type, audit.values]);
  const entries = forEvents.flatMap((target) => {
    const uses = forAudit.some((audit) => isTwin(target, audit)) ? { auditLog: true } : {};
    return surveyTarget(target, forEvents, uses, survey);
  });
  for (const audit of forAudit.filter((one) => !forEvents.some((target) => isTwin(target, one)))) {
    if (forEvents.some(({ name }) => name === audit.name))
      survey.leaveOut('EventTarget', audit.name, 'the audit target of that name, which has other settings', false);
    else entries.push(...surveyTarget(audit, forAudit, { auditLog: true, notifications: false }, survey));
  }
  return (entries as { name: string }[]).sort((a, b) => (a.name < b.name ? -1 : 1));
}
