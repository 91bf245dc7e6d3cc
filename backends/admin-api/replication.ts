import { asFailure, permanent, stale } from '../../failures/failure.ts';
import { element, elements, textOf } from '../../s3-documents/xml.ts';
import { defined, parseJson, type JsonObject } from '../../schemas/values/json.ts';
import type { SettingAccess } from '../contract/backend.ts';
import { SITE_RULES, type Backlog, type Replica } from '../contract/replication.ts';
import { readSubresource } from '../s3/client.ts';
import { readRules, writeRules, type ArnRule } from '../s3/settings/replication-rules.ts';
import { listTargets, removeTarget, setTarget, type RemoteTarget } from './remote-targets.ts';
import type { AdminApi } from './client.ts';

/** Site replication gives every bucket a rule and a target for each other site. */
const isOfSite = ({ id }: ArnRule): boolean => /^site-repl-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(id);

/** A bucket's own rules and targets, apart from the rules of site replication. */
interface Stored {
  rules: ArnRule[];
  targets: RemoteTarget[];
  siteRules: ArnRule[];
}

const hostOf = (endpoint: string): string | undefined => URL.parse(endpoint)?.host;

function isFor(target: RemoteTarget, { destination }: Replica): boolean {
  return (
    target.endpoint === destination.endpoint &&
    target.bucket === destination.bucket &&
    target.region === destination.region
  );
}

function replicaOf({ arn, storageClass, ...rule }: ArnRule, targets: RemoteTarget[]): Replica {
  const {
    endpoint = '',
    bucket = arn,
    region,
    accessKey = '',
    isDown,
  } = targets.find((target) => target.arn === arn) ?? {};
  return { ...rule, destination: defined({ endpoint, bucket, region, storageClass }), keys: { accessKey }, isDown };
}

/** A bucket's replication rules, with the remote targets that they name. */
export class Replication implements SettingAccess<Replica[]> {
  readonly #admin: AdminApi;

  constructor(admin: AdminApi) {
    this.#admin = admin;
  }

  /**
   * Gives an empty list, and not undefined, for targets without rules, as a crash leaves them. Each holds a key, so the
   * caller must see that there is something to remove.
   */
  async read(bucket: string): Promise<Replica[] | undefined> {
    const { rules, targets } = await this.#stored(bucket);
    return rules.length + targets.length > 0 ? rules.map((rule) => replicaOf(rule, targets)) : undefined;
  }

  async write(bucket: string, replicas: Replica[] = []): Promise<void> {
    await this.#makeRoom(bucket, replicas);
    const { targets, siteRules } = await this.#stored(bucket);
    const arns = new Map<string, string>();
    const rules: ArnRule[] = [];
    for (const replica of replicas) {
      const { destination, keys: _keys, isDown: _isDown, ...rule } = replica;
      const arn = arns.get(destination.endpoint) ?? (await this.#arnFor(bucket, replica, targets));
      arns.set(destination.endpoint, arn);
      rules.push({ ...rule, arn, storageClass: destination.storageClass });
    }
    rules.push(...siteRules);
    await writeRules(this.#admin.client, bucket, rules);
    for (const target of await listTargets(this.#admin, bucket))
      if (!rules.some(({ arn }) => arn === target.arn)) await removeTarget(this.#admin, bucket, target);
    if (replicas.some(({ keys, status }) => keys?.secretKey && status === 'Enabled'))
      await this.#prove(bucket, replicas);
  }

  async extrasOf(bucket: string): Promise<string[]> {
    const { targets, siteRules } = await this.#stored(bucket);
    const ofTargets = targets.flatMap(({ endpoint, extras }) =>
      extras.map((extra) => `${extra} on its replication to ${endpoint}`),
    );
    return siteRules.length > 0 ? [...ofTargets, SITE_RULES] : ofTargets;
  }

  async backlog(bucket: string): Promise<Backlog> {
    const call = {
      ...readSubresource(bucket, 'replication-metrics'),
      query: { 'replication-metrics': '2' },
      isList: true,
    };
    const stats = element(await this.#admin.client.json<JsonObject>(call), 'currStats');
    const [queued, failed] = [element(element(stats, 'queued'), 'curr'), element(element(stats, 'failed'), 'totals')];
    return {
      queuedObjects: Number(queued.count ?? 0),
      queuedBytes: Number(queued.bytes ?? 0),
      failures: Number(failed.count ?? 0),
    };
  }

  async #stored(bucket: string): Promise<Stored> {
    const rules = await readRules(this.#admin.client, bucket);
    const targets = await listTargets(this.#admin, bucket);
    const siteRules = rules.filter(isOfSite);
    return {
      rules: rules.filter((rule) => !isOfSite(rule)),
      targets: targets.filter((target) => !siteRules.some(({ arn }) => arn === target.arn)),
      siteRules,
    };
  }

  async #arnFor(bucket: string, replica: Replica, targets: RemoteTarget[]): Promise<string> {
    const { arn } = targets.find((target) => isFor(target, replica)) ?? {};
    const { accessKey = '', secretKey } = replica.keys ?? {};
    if (secretKey) return setTarget(this.#admin, bucket, replica.destination, { accessKey, secretKey }, arn);
    if (arn) return arn;
    throw stale(`the replication target for ${replica.destination.endpoint} is gone`);
  }

  /**
   * A bucket can have only one target on each host, so a target for another bucket there must go before the new one comes.
   */
  async #makeRoom(bucket: string, replicas: Replica[]): Promise<void> {
    const isInTheWay = (target: RemoteTarget): boolean =>
      replicas.some(
        (replica) => hostOf(replica.destination.endpoint) === hostOf(target.endpoint) && !isFor(target, replica),
      );
    const inTheWay = (await this.#stored(bucket)).targets.filter(isInTheWay);
    if (inTheWay.length === 0) return;
    const mustGo = ({ arn }: { arn: string }): boolean => inTheWay.some((target) => target.arn === arn);
    const kept = (await readRules(this.#admin.client, bucket)).filter((rule) => !mustGo(rule));
    await writeRules(this.#admin.client, bucket, kept);
    for (const target of (await listTargets(this.#admin, bucket)).filter(mustGo))
      await removeTarget(this.#admin, bucket, target);
  }

  /** A server accepts a key that may read the destination and not write to it. The server's replication check finds that. */
  async #prove(bucket: string, replicas: Replica[]): Promise<void> {
    const call = { ...readSubresource(bucket, 'replication-check'), operation: 'try replication' };
    const problems = await this.#admin.client.send(call).then(
      // RustFS answers 200, and tells how each target fared.
      (reply) =>
        elements(parseJson(reply?.body ?? ''), 'Targets')
          .map((target) => textOf(target, 'Error'))
          .filter(Boolean),
      (error: unknown) => {
        if (asFailure(error).severity !== 'permanent') throw error;
        return [asFailure(error).message];
      },
    );
    const needsDeletes = replicas.some(({ deletes, deleteMarkers }) => deletes || deleteMarkers);
    const problem = problems.find((text) => needsDeletes || !/ReplicateDelete/.test(text));
    if (problem)
      throw permanent(
        'RemoteRejected',
        `the destination does not take copies with this key: give the key the rights to replicate (${problem})`,
      );
  }
}
