import assert from 'node:assert/strict';
import { connect } from '../../backends/connect.ts';
import { transient } from '../../failures/failure.ts';
import { converge } from '../../engine/converge.ts';
import { Inputs } from '../../engine/inputs.ts';
import { FakeRustfs } from '../support/fake-rustfs.ts';
import { MARKER } from '../support/manifests.ts';

export const REMOTE = 'https://remote.example.com';

/** The real reconcilers and RustFS client, between an in-memory cluster and an in-memory server. */
export class Simulation {
  server = new FakeRustfs();
  remote = {
    secrets: [`${MARKER}-remote-1`, `${MARKER}-remote-2`],
    buckets: new Map([['cold', { objects: new Map() }]]),
  };
  items = new Map();
  secrets = new Map();
  connectionSecrets = new Map();
  /** Every write that reached the server, with the item that sent it. */
  writes = [];
  notices = [];
  faultRate = 0;
  #earlierReplies = new Map();
  #servedStale = false;
  #crashed = false;
  #acting;

  constructor(random, reconcilers) {
    Object.assign(this, { random, reconcilers });
    this.server.admin.remotes.set(REMOTE, this.remote);
    this.#restart();
  }

  #restart() {
    const rootKeys = async () => ({ accessKey: this.server.keys.accesskey, secretKey: this.server.keys.secretkey });
    this.backend = connect(
      { backend: 'rustfs', endpoint: 'http://fake' },
      { transport: async (request) => this.#carry(request), rootKeys },
      0,
    );
    this.#crashed = false;
  }

  /** A crashed process does nothing more. */
  #step(effect) {
    if (this.#crashed) throw transient('Unreachable', 'crashed');
    const result = effect();
    this.#crashed = this.random.chance(this.faultRate / 2);
    return result;
  }

  #carry(request) {
    return this.#step(() => {
      const fault =
        this.random.chance(this.faultRate) && this.random.pick(['refused', 'reply lost', 'proxy page', 'stale']);
      if (fault === 'refused') throw new Error(fault);
      if (fault === 'proxy page')
        return { status: this.random.pick([404, 429]), headers: {}, body: Buffer.from('Not Found') };
      const isRead = request.method === 'GET';
      // A lagging node answers as it did a moment ago, once. Which bucket bears a mark is never read from one.
      const earlier = isRead && !/tagging|location/.test(request.path) && this.#earlierReplies.get(request.path);
      if (fault === 'stale' && earlier && !this.#servedStale) {
        this.#servedStale = true;
        return earlier;
      }
      const reply = this.server.handle(request);
      if (isRead) this.#earlierReplies.set(request.path, reply);
      else this.writes.push({ line: `${request.method} ${request.path}`, item: structuredClone(this.#acting) });
      if (fault === 'reply lost') throw new Error(fault);
      return reply;
    });
  }

  #contextFor(item) {
    const ownerOf = (found) => (found.uid === item.metadata.uid ? 'us' : 'earlier');
    const stored = this.connectionSecrets;
    return {
      backend: this.backend,
      inputs: new Inputs(async (_kind, name) => this.secrets.get(name)),
      clusterId: 'prod',
      grant: 'own',
      declared: () => undefined,
      connectionSecrets: {
        read: async (name) =>
          stored.has(name) ? { owner: ownerOf(stored.get(name)), data: stored.get(name).data } : undefined,
        write: async (name, data) => this.#step(() => stored.set(name, { uid: item.metadata.uid, data })),
        remove: async (name) => this.#step(() => stored.delete(name)),
      },
    };
  }

  /** Resolves to the verdict's reason, or to undefined after a crash. */
  async reconcile(item) {
    this.#acting = item;
    this.#servedStale = false;
    this.#earlierReplies.clear();
    const [reconciler, context] = [this.reconcilers[item.kind], this.#contextFor(item)];
    const save = async (status) => this.#step(() => (item.status = JSON.parse(JSON.stringify(status))));
    const runner = {
      withClaim: (_claim, work) => work(),
      saveIntent: save,
      announce: async ({ reason }) => this.notices.push(reason),
      beforeWrite: async () => undefined,
      settleMs: 0,
    };
    const { status, failure } = item.deleting
      ? await this.#delete(item, reconciler, context)
      : await converge(reconciler, structuredClone(item), context, runner);
    const verdict = failure?.toVerdict(context.inputs.secrets) ?? { reason: 'Reconciled' };
    assert.notEqual(verdict.reason, 'InternalError', failure?.stack);
    assert.ok(!JSON.stringify([status, verdict]).includes(MARKER), 'a secret reached a status');
    await save(status).catch(() => undefined);
    if (!this.#crashed) return verdict.reason;
    this.#restart();
    return undefined;
  }

  async #delete(item, reconciler, context) {
    const isOurs = item.status?.owned && reconciler.toRemove(item) !== undefined;
    const failure = isOurs ? await reconciler.remove(item, context).catch((error) => error) : undefined;
    if (!failure && !this.#crashed) this.items.delete(item.metadata.name);
    return { status: item.status ?? {}, failure };
  }
}
