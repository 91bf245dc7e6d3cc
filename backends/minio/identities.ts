import { isDeepStrictEqual as equal } from 'node:util';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { asFailure, permanent, transient } from '../../failures/failure.ts';
import { allow, EVERY_BUCKET } from '../../s3-documents/policy.ts';
import { elements } from '../../s3-documents/xml.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { asList, type JsonObject } from '../../schemas/values/json.ts';
import { releaseDaysOf, type Deployment } from '../admin-api/deployment.ts';
import { Identities } from '../admin-api/iam/identities.ts';
import type { Keys } from '../contract/backend.ts';
import { hasOtherPoliciesElsewhere, importPolicyMapping } from './disabled-users.ts';
import { NO_NOT_ACTION } from './errors.ts';
import type { AdminApi } from '../admin-api/client.ts';

/** Up to this release, a policy with NotAction is known to fail. On later releases it is tried. */
const LAST_WITHOUT_NOT_ACTION = '2025-01-20';
const TRIAL = `${RESERVED_NAME_PREFIX}trial`;
const TRIAL_REUSE_MS = 600_000;

/** Users and policies, with the ways around two faults of MinIO's. */
export class MinioIdentities extends Identities {
  readonly #trial: SharedRead<void>;
  /** The disabled users whose policies were imported, and that other sites may not have heard of. */
  readonly #imported = new Set<string>();

  constructor(admin: AdminApi, deployment: SharedRead<Deployment>) {
    super(admin);
    this.#trial = new SharedRead(async () => this.#tryNotAction((await deployment.recent()).versions), TRIAL_REUSE_MS);
  }

  /**
   * MinIO saves a policy with NotAction, and then cannot read it. From then on it lists no policy, and does not finish
   * loading its users when it starts.
   */
  override async writePolicy(name: string, policy: JsonObject): Promise<void> {
    if (elements(policy, 'Statement').some(({ Action, NotAction }) => NotAction && asList(Action).length === 0))
      await this.#trial.recent();
    return super.writePolicy(name, policy);
  }

  /** A disabled user stays disabled throughout: enabling it for a moment would give its keys their old rights. */
  override async attachPolicies(accessKey: string, policies: string[]): Promise<void> {
    try {
      await super.attachPolicies(accessKey, policies);
    } catch (error) {
      const isCalledMissing = asFailure(error).details.code === this.admin.dialect.noSuchUser;
      const user = isCalledMissing ? await this.readUser(accessKey).catch(() => undefined) : undefined;
      if (user?.enabled !== false) throw error;
      await this.#attachWhileDisabled(accessKey, policies);
    }
  }

  override async writeUser(keys: Keys, enabled = true): Promise<void> {
    if (enabled) await this.#beforeEnabling(keys.accessKey);
    await super.writeUser(keys, enabled);
  }

  override async setUserEnabled(accessKey: string, enabled: boolean): Promise<void> {
    if (enabled) await this.#beforeEnabling(accessKey);
    await super.setUserEnabled(accessKey, enabled);
  }

  /** Enabling reaches every site at once, so it waits until each has the user's new policies. */
  async #beforeEnabling(accessKey: string): Promise<void> {
    if (!this.#imported.has(accessKey)) return;
    if (await hasOtherPoliciesElsewhere(this.admin, accessKey))
      throw transient('Progressing', `user ${accessKey} stays disabled until the other sites have its new policies`);
    this.#imported.delete(accessKey);
  }

  async #attachWhileDisabled(accessKey: string, policies: string[]): Promise<void> {
    for (const name of policies) {
      if (!(await this.readPolicy(name))) throw transient('WaitingForPolicy', `the server has no policy ${name}`);
    }
    this.#imported.add(accessKey);
    await importPolicyMapping(this.admin, accessKey, policies);
    if (equal((await this.readUser(accessKey))?.policies, policies.toSorted())) return;
    throw transient('Progressing', `the server does not show the new policies of the disabled user ${accessKey} yet`);
  }

  async #tryNotAction(versions: string[]): Promise<void> {
    const days = releaseDaysOf(versions);
    if (days.some((day) => day <= LAST_WITHOUT_NOT_ACTION)) throw permanent('Unsupported', NO_NOT_ACTION);
    const { Action: NotAction, ...statement } = allow('s3', ['*'], EVERY_BUCKET);
    try {
      await super.writePolicy(TRIAL, { Statement: [{ ...statement, NotAction }] });
      await this.readPolicy(TRIAL);
    } finally {
      await this.removePolicy(TRIAL);
    }
  }
}
