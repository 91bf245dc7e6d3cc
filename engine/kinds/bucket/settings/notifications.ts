import { demand } from '../../../../backends/contract/capabilities.ts';
import { transient, type Failure } from '../../../../failures/failure.ts';
import { defined, stableJson } from '../../../../schemas/values/json.ts';
import type { Notification } from '../../../../schemas/kinds/bucket/notifications.ts';
import type { Sharing } from '../../../../schemas/kinds/object-store/sharing.ts';
import type { Context } from '../../../loop/context.ts';
import { notSharedYet } from '../../../tenancy/sharing.ts';
import { distinctSorted, unlessEmpty } from '../../../../schemas/values/lists.ts';
import { waitsAmong, type BucketSetting, type Restriction, type SettingState } from './setting.ts';

function canonical(entries: Notification[] = []): Notification[] {
  const plain = entries.map(({ target, events, prefix, suffix }) =>
    defined({ target, events: distinctSorted(events), prefix: prefix || undefined, suffix: suffix || undefined }),
  );
  const byText = new Map(plain.map((entry) => [stableJson(entry), entry]));
  return [...byText].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, entry]) => entry);
}

function mayUse({ target }: Notification, { allow = [], eventTargets = [] }: Sharing): boolean {
  return allow.includes('notifications') && eventTargets.includes(target);
}

const forTeams: Restriction<Notification[]> = {
  access: 'the notifications of',
  refusal({ notifications: written }, { allow = [] }) {
    const why = 'does not have notifications in sharing.allow: remove them';
    return written && !allow.includes('notifications') ? { field: 'notifications', why } : undefined;
  },
  allowed: (entries, sharing, origin) =>
    origin === 'someone else' ? entries : unlessEmpty(entries?.filter((entry) => mayUse(entry, sharing))),
};

async function whyMissing(target: string, context: Context): Promise<Failure | undefined> {
  const waiting = `notifications are waiting for event target ${target}, which is`;
  const declared = context.neighbours.declared('EventTarget', target);
  if (declared) return declared === 'Ready' ? undefined : transient('WaitingForTarget', `${waiting} ${declared}`);
  if ((await context.backend.eventTargets?.list(true))?.some(({ name }) => name === target)) return undefined;
  const message = `${waiting} neither declared nor on the server: declare it, or correct the name`;
  return transient('WaitingForTarget', message);
}

/** Events stop going to a target that has left the spec, whatever else fails. */
function fallback(state: SettingState<Notification[], Notification[]>): Notification[] | undefined {
  const { declared = [], isUnreadable, actual = [], managed } = state;
  const isWanted = ({ target }: Notification): boolean =>
    isUnreadable || managed.length === 0 || declared.some((entry) => entry.target === target);
  return unlessEmpty(actual.filter(isWanted));
}

export const notifications: BucketSetting<Notification[]> = {
  name: 'notifications',
  fields: ['notifications'],
  forTeams,
  fromSpec({ notifications: written }, { permission, store }) {
    const { sharing = {} } = store.spec;
    const closed = written?.find((entry) => permission !== 'own' && !mayUse(entry, sharing));
    if (!closed) return written && canonical(written);
    throw notSharedYet(
      'notifications',
      `the store's sharing.eventTargets does not name ${closed.target}: ask its owner`,
    );
  },
  toSpec: (entries) => ({ notifications: unlessEmpty(canonical(entries)) }),
  check(entries, capabilities) {
    if (entries.length > 0) demand(capabilities, 'notifications', ['spec', 'notifications']);
  },
  show: (entries) => unlessEmpty(canonical(entries)),
  isWatched: (permission, isReclaimed) => isReclaimed && permission !== 'own',
  waitsFor: (entries, context) => waitsAmong(new Set(entries.map(({ target }) => target)), whyMissing, context),
  desiredValue(state) {
    const { declared, actual = [], waits, status } = state;
    // A read shows what is saved, and not whether each of several servers has loaded it.
    const unseen = {
      id: 'notifications',
      isInPlace: !status.notificationsUnconfirmed,
      before: { notificationsUnconfirmed: true },
      after: { notificationsUnconfirmed: undefined },
    };
    if (!declared) return { value: fallback(state), unseen };
    const waiting = actual.filter(({ target }) => waits.has(target));
    return { value: unlessEmpty([...declared.filter(({ target }) => !waits.has(target)), ...waiting]), unseen };
  },
  fallback,
};
