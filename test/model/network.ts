import { transient } from '../../failures/failure.ts';

const TOO_LARGE = { status: 400, headers: {}, body: Buffer.from('<Error><Code>EntityTooLarge</Code></Error>') };

/** What lies between the engine and its servers: lost requests, lost replies, proxies, lagging nodes and crashes. */
export class Network {
  /** By origin. */
  servers = new Map();
  faultRate = 0;
  crashed = false;
  /** While set, a key's policy has no room for a bucket that it does not name yet. */
  refusesGrants = false;
  /** Told of every write that reaches a server. */
  onWrite = () => undefined;
  #earlierReplies = new Map();
  #servedStale = false;

  constructor(random) {
    this.random = random;
  }

  begin(faultRate) {
    Object.assign(this, { faultRate, crashed: false });
    this.#servedStale = false;
    this.#earlierReplies.clear();
  }

  /** A crashed process does nothing more. */
  step(effect) {
    if (this.crashed) throw transient('Unreachable', 'crashed');
    const result = effect();
    this.crashed = this.random.chance(this.faultRate / 2);
    return result;
  }

  transport = async (request) => this.step(() => this.#carry(request));

  #addsBucket({ origin, path, body }) {
    const policy = this.servers.get(origin).admin.policies.get(/add-canned-policy\?name=(tnt\.a\..*)/.exec(path)?.[1]);
    const bucketsIn = (text) => text.match(/:::[^/"]+/g) ?? [];
    const had = policy ? bucketsIn(JSON.stringify(policy)) : [];
    return had.length > 0 && bucketsIn(String(body)).some((bucket) => !had.includes(bucket));
  }

  #carry(request) {
    const { chance, pick } = this.random;
    const fault = chance(this.faultRate) && pick(['refused', 'reply lost', 'write lost', 'proxy page', 'stale']);
    const isRead = request.method === 'GET';
    if (fault === 'refused') throw new Error(fault);
    if (fault === 'proxy page') return { status: pick([404, 429]), headers: {}, body: Buffer.from('Not Found') };
    if (fault === 'write lost' && /\?(policy|lifecycle)=/.test(request.path) && !isRead)
      return { status: 200, headers: {}, body: Buffer.alloc(0) };
    // A lagging node answers as it did a moment ago, once. Which bucket bears a mark is never read from one.
    const earlier = isRead && !/tagging|location/.test(request.path) && this.#earlierReplies.get(request.path);
    if (fault === 'stale' && earlier && !this.#servedStale) {
      this.#servedStale = true;
      return earlier;
    }
    if (this.refusesGrants && this.#addsBucket(request)) return TOO_LARGE;
    const reply = this.servers.get(request.origin).handle(request);
    if (isRead) this.#earlierReplies.set(request.path, reply);
    else this.onWrite(`${request.method} ${request.path}`, reply);
    if (fault === 'reply lost') throw new Error(fault);
    return reply;
  }
}
