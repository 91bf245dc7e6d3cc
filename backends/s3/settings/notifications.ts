import { permanent, transient } from '../../../failures/failure.ts';
import { element, elements, textOf, toXml } from '../../../s3-documents/xml.ts';
import { asList, defined, type JsonObject } from '../../../schemas/values/json.ts';
import type { Notification } from '../../../schemas/kinds/bucket/notifications.ts';
import type { SettingAccess } from '../../contract/backend.ts';
import type { EventTargetApi, EventTargetFacts } from '../../contract/events.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { readSubresource, writeSubresource } from '../client.ts';
import { unlessEmpty } from '../../../schemas/values/lists.ts';

const ROOT = 'NotificationConfiguration';
/** Each kind of entry, and its element for the target. RustFS treats the three alike. */
const KINDS = { QueueConfiguration: 'Queue', TopicConfiguration: 'Topic', CloudFunctionConfiguration: 'CloudFunction' };

function notificationIn(entry: JsonObject, arn: string): Notification {
  const rules = elements(element(element(entry, 'Filter'), 'S3Key'), 'FilterRule');
  const filter = (name: string): string | undefined =>
    textOf(rules.find((rule) => textOf(rule, 'Name').toLowerCase() === name) ?? {}, 'Value') || undefined;
  return defined({
    target: arn.split(':')[4] ?? arn,
    events: asList(entry.Event).map(String),
    prefix: filter('prefix'),
    suffix: filter('suffix'),
  });
}

function targetNamed(name: string, targets: EventTargetFacts[]): EventTargetFacts {
  const [target, another] = targets.filter(
    (candidate) => candidate.name === name && (candidate.enabled || candidate.isFixed),
  );
  if (!target) throw transient('WaitingForTarget', `waiting for event target ${name}, which is not on the server`);
  if (!another) return target;
  throw permanent(
    'NameConflict',
    `the server has a ${target.type} and a ${another.type} target named ${name}: rename one`,
  );
}

/** `arnStart` ends with the region. */
export function notificationsOf(
  client: ApiClient,
  targets: EventTargetApi,
  arnStart: string,
): SettingAccess<Notification[]> {
  return {
    async read(bucket) {
      const configuration = await client.xml(readSubresource(bucket, 'notification'), ROOT);
      const found = Object.entries(KINDS).flatMap(([kind, arn]) =>
        elements(configuration, kind).map((entry) => notificationIn(entry, textOf(entry, arn))),
      );
      return unlessEmpty(found);
    },
    async write(bucket, notifications = []) {
      const known = notifications.length > 0 ? await targets.list(true) : [];
      const QueueConfiguration = notifications.map(({ target, events, prefix, suffix }) => {
        const FilterRule = Object.entries(defined({ prefix, suffix })).map(([Name, Value]) => ({ Name, Value }));
        return {
          Queue: `${arnStart}:${target}:${targetNamed(target, known).type}`,
          Event: events,
          Filter: FilterRule.length > 0 ? { S3Key: { FilterRule } } : undefined,
        };
      });
      await client.send(writeSubresource(bucket, 'notification', toXml(ROOT, { QueueConfiguration })));
    },
  };
}
