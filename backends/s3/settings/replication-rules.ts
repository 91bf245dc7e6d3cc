import { element, elements, textOf, toXml } from '../../../s3-documents/xml.ts';
import { defined, type JsonObject } from '../../../schemas/values/json.ts';
import type { ApiClient } from '../../http/api-client.ts';
import type { Replica } from '../../contract/replication.ts';
import { readSubresource, writeSubresource } from '../client.ts';

/** A rule as S3 has it, which names its destination by ARN alone. */
export type ArnRule = Omit<Replica, 'destination' | 'keys' | 'isDown'> & { arn: string; storageClass?: string };

const ROOT = 'ReplicationConfiguration';

const isEnabled = (parent: JsonObject, name: string): boolean => element(parent, name).Status === 'Enabled';
const statusOf = (enabled: boolean): object => ({ Status: enabled ? 'Enabled' : 'Disabled' });

function ruleIn(rule: JsonObject, role: string): ArnRule {
  const [filter, destination] = [element(rule, 'Filter'), element(rule, 'Destination')];
  const and = element(filter, 'And');
  const tags = [...elements(filter, 'Tag'), ...elements(and, 'Tag')].filter((tag) => tag.Key);
  return defined({
    id: textOf(rule, 'ID'),
    status: rule.Status === 'Enabled' ? 'Enabled' : 'Disabled',
    priority: Number(textOf(rule, 'Priority')),
    prefix: textOf(and, 'Prefix') || textOf(filter, 'Prefix') || textOf(rule, 'Prefix') || undefined,
    tags:
      tags.length > 0 ? Object.fromEntries(tags.map((tag) => [textOf(tag, 'Key'), textOf(tag, 'Value')])) : undefined,
    existingObjects: isEnabled(rule, 'ExistingObjectReplication'),
    deletes: isEnabled(rule, 'DeleteReplication'),
    deleteMarkers: isEnabled(rule, 'DeleteMarkerReplication'),
    replicaChanges: isEnabled(element(rule, 'SourceSelectionCriteria'), 'ReplicaModifications'),
    // Older versions of mc put the one target's ARN in the role.
    arn: role || textOf(destination, 'Bucket'),
    storageClass: textOf(destination, 'StorageClass') || undefined,
  });
}

/** In the shapes that mc writes. */
function filterOf({ prefix: Prefix, tags = {} }: ArnRule): object {
  const Tag = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
  if (Prefix === undefined && Tag.length < 2) return Tag.length === 0 ? { Prefix: '' } : { Tag };
  return { And: { Prefix, Tag } };
}

export async function readRules(client: ApiClient, bucket: string): Promise<ArnRule[]> {
  const call = readSubresource(bucket, 'replication', 'ReplicationConfigurationNotFoundError');
  const configuration = await client.xml(call, ROOT);
  return elements(configuration, 'Rule').map((rule) => ruleIn(rule, textOf(configuration ?? {}, 'Role')));
}

export async function writeRules(client: ApiClient, bucket: string, rules: ArnRule[]): Promise<void> {
  const Rule = rules.map((rule) => ({
    ID: rule.id,
    Status: rule.status,
    Priority: rule.priority,
    Filter: filterOf(rule),
    DeleteMarkerReplication: statusOf(rule.deleteMarkers),
    DeleteReplication: statusOf(rule.deletes),
    ExistingObjectReplication: statusOf(rule.existingObjects),
    SourceSelectionCriteria: { ReplicaModifications: statusOf(rule.replicaChanges) },
    Destination: { Bucket: rule.arn, StorageClass: rule.storageClass },
  }));
  const body = Rule.length > 0 ? toXml(ROOT, { Role: '', Rule }) : undefined;
  await client.send(writeSubresource(bucket, 'replication', body));
}
