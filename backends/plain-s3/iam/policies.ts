import { createHash } from 'node:crypto';
import { unexpectedReply } from '../../../failures/classify.ts';
import { asFailure } from '../../../failures/failure.ts';
import { element, textOf } from '../../../s3-documents/xml.ts';
import { isObject, parseJson, type JsonObject } from '../../../schemas/values/json.ts';
import type { FoundKey, KeyGrant } from '../../contract/keyring.ts';
import { policyFor, policyText, rightsIn, type PolicyDialect } from '../../s3/key-policy.ts';
import { unlessLacking } from '../errors.ts';
import type { IamClient } from './client.ts';

const denials = [
  { Effect: 'Deny', Action: ['iam:*'], Resource: ['*'] },
  { Effect: 'Deny', Action: ['s3:*'], Resource: ['arn:aws:s3:::tnt--h-*', 'arn:aws:s3:::tnt--marks-*'] },
];

/** The sizes are those that AWS allows. */
export const MANAGED: PolicyDialect = {
  mostBytes: 6144,
  readLifecycle: 'GetLifecycleConfiguration',
  always: denials,
  hasAliases: true,
  isLatin1: true,
};
/**
 * S3 asks KMS in the caller's name, and only after it has allowed the request itself. So this lets a key use the KMS
 * key of whichever bucket it is granted, and gives it no call to KMS of its own.
 */
const KMS_THROUGH_S3 = {
  Effect: 'Allow',
  Action: ['kms:Decrypt', 'kms:GenerateDataKey'],
  Resource: ['*'],
  Condition: { StringLike: { 'kms:ViaService': 's3.*.amazonaws.com' } },
};
/** Other servers may refuse an action of KMS. */
export const ON_AWS: PolicyDialect = { ...MANAGED, always: [...denials, KMS_THROUGH_S3], formerly: MANAGED };
/** For a server without managed policies. It gets only the oldest actions, since it may refuse one that it does not know. */
const INLINE: PolicyDialect = { mostBytes: 2048, always: denials, isLatin1: true };

export type Holder = 'User' | 'Group';

export interface IamPolicy {
  name: string;
  /** Missing for an inline policy. */
  arn?: string;
  /** The server lists no inline policies and gave this one all the same, so it may have left parts out. */
  isGuessed?: boolean;
}

export interface GiveOptions {
  /** Only our own earlier policy is taken from the user, who keeps any others. */
  keepsOthers?: boolean;
  /** Says which resource the policy is for. An inline policy has no place for that. */
  description?: string;
}

/** How long we remember that the server lacks a call. It is short, since the server may be upgraded. */
const LACK_REUSE_MS = 60_000;

/** Some servers take no dot in a policy's name. */
const PREFIX = 'tnt--p-';

/** A stored format: the name of a user's inline policy, and with `-a` or `-b` that of its managed one. */
const nameFor = (user: string): string => PREFIX + createHash('sha256').update(user).digest('hex').slice(0, 32);

export const isOurs = ({ name, isGuessed }: IamPolicy): boolean => name.startsWith(PREFIX) && !isGuessed;

/** AWS gives a policy's document URL-encoded. */
function documentIn(text: string): JsonObject {
  const document = parseJson(text.startsWith('%') ? decodeURIComponent(text) : text);
  if (!isObject(document)) throw unexpectedReply('iam: read a policy');
  return document;
}

/** The policies of IAM users. A policy of ours is replaced and never changed in place, which not every server can do. */
export class Policies {
  readonly #iam: IamClient;
  readonly #managed: PolicyDialect;
  /** Until when the server is not asked for inline policies, after it has said that it cannot list them. */
  readonly #listsNoneUntil: Record<Holder, number> = { User: 0, Group: 0 };

  constructor(iam: IamClient, managed: PolicyDialect) {
    this.#managed = managed;
    this.#iam = iam;
  }

  async of(name: string, holder: Holder = 'User'): Promise<IamPolicy[]> {
    const whose = { [`${holder}Name`]: name };
    const attached = await unlessLacking(this.#iam.list(`ListAttached${holder}Policies`, 'AttachedPolicies', whose));
    const managed = (attached ?? []).map((one) => ({ name: textOf(one, 'PolicyName'), arn: textOf(one, 'PolicyArn') }));
    const inline = await this.#inlineNames(name, holder);
    if (inline) return [...managed, ...inline.map((one) => ({ name: one }))];
    const guess = { name: nameFor(name), isGuessed: true };
    return (await unlessLacking(this.read(guess, name, holder))) ? [...managed, guess] : managed;
  }

  /** SeaweedFS lacks this call, and reads all of its users from disk before it says so. */
  async #inlineNames(name: string, holder: Holder): Promise<string[] | undefined> {
    if (performance.now() < this.#listsNoneUntil[holder]) return undefined;
    const listing = this.#iam.list<string>(`List${holder}Policies`, 'PolicyNames', { [`${holder}Name`]: name });
    return unlessLacking(
      listing.catch((error: unknown) => {
        if (asFailure(error).details.code === 'NotImplemented')
          this.#listsNoneUntil[holder] = performance.now() + LACK_REUSE_MS;
        throw error;
      }),
    );
  }

  async groupsOf(UserName: string): Promise<string[]> {
    const groups = await unlessLacking(this.#iam.list('ListGroupsForUser', 'Groups', { UserName }));
    return (groups ?? []).map((group) => textOf(group, 'GroupName'));
  }

  async read({ name, arn }: IamPolicy, holderName: string, holder: Holder = 'User'): Promise<JsonObject | undefined> {
    if (!arn) {
      const inline = await this.#iam.call(`Get${holder}Policy`, { [`${holder}Name`]: holderName, PolicyName: name });
      return inline && documentIn(textOf(inline, 'PolicyDocument'));
    }
    const policy = await this.#iam.call('GetPolicy', { PolicyArn: arn });
    const VersionId = textOf(element(policy, 'Policy'), 'DefaultVersionId');
    const version = policy && (await this.#iam.call('GetPolicyVersion', { PolicyArn: arn, VersionId }));
    return version && documentIn(textOf(element(version, 'PolicyVersion'), 'Document'));
  }

  /** Some servers let a user with no policy do anything, so that counts as having other rights. */
  async rightsOf(user: string): Promise<Pick<FoundKey, 'grants' | 'hasOtherRights' | 'isOutdated'>> {
    const all = await this.of(user);
    const ours = all.find(isOurs);
    const document = ours && (await this.read(ours, user));
    if (!document) return { grants: [], hasOtherRights: true };
    const rights = rightsIn(document, ours.arn ? this.#managed : INLINE);
    return { ...rights, hasOtherRights: rights.hasOtherRights || all.length > 1 };
  }

  /** The new policy is in place before the others go, so the user is never without one. */
  async give(UserName: string, grants: KeyGrant[], { keepsOthers, description }: GiveOptions = {}): Promise<void> {
    const had = (await this.of(UserName)).filter((policy) => !keepsOthers || isOurs(policy));
    const names = ['a', 'b'].map((turn) => `${nameFor(UserName)}-${turn}`);
    // Both of our names are attached only after a crash.
    const [name = ''] = [...names.filter((one) => !had.some((other) => other.name === one)), ...names];
    for (const policy of had.filter((other) => other.name === name)) await this.#detach(UserName, policy);
    const managed = await unlessLacking(this.#attach(UserName, name, policyFor(grants, this.#managed), description));
    const inline = {
      UserName,
      PolicyName: nameFor(UserName),
      PolicyDocument: policyText(policyFor(grants, INLINE), INLINE),
    };
    if (!managed) await this.#iam.call('PutUserPolicy', inline);
    for (const policy of had.filter((other) => other.name !== (managed ?? inline.PolicyName)))
      await this.#detach(UserName, policy);
  }

  async leaveGroups(UserName: string): Promise<void> {
    for (const GroupName of await this.groupsOf(UserName))
      await this.#iam.call('RemoveUserFromGroup', { UserName, GroupName });
  }

  /** Removes the policies of a user that has no keys, and any of ours that a crash left unattached. */
  async clear(user: string): Promise<void> {
    await this.leaveGroups(user);
    for (const policy of await this.of(user)) await this.#detach(user, policy);
    for (const turn of ['a', 'b'])
      await unlessLacking(this.#delete(await this.#arnOf(user, `${nameFor(user)}-${turn}`)));
  }

  async #attach(UserName: string, PolicyName: string, document: JsonObject, Description?: string): Promise<string> {
    const policy = {
      PolicyName,
      PolicyDocument: policyText(document, this.#managed),
      ...(Description && { Description }),
    };
    const create = (): Promise<unknown> => this.#iam.call('CreatePolicy', policy);
    const created = await create().catch(async (error: unknown) => {
      if (asFailure(error).details.code !== 'EntityAlreadyExists') throw error;
      await this.#delete(await this.#arnOf(UserName, PolicyName));
      return create();
    });
    await this.#iam.call('AttachUserPolicy', { UserName, PolicyArn: textOf(element(created, 'Policy'), 'Arn') });
    return PolicyName;
  }

  /** Someone else's managed policy is only detached. */
  async #detach(UserName: string, policy: IamPolicy): Promise<void> {
    if (!policy.arn) return void (await this.#iam.call('DeleteUserPolicy', { UserName, PolicyName: policy.name }));
    await this.#iam.call('DetachUserPolicy', { UserName, PolicyArn: policy.arn });
    // A detached policy gives nothing, and the next write under its name tries again to delete it.
    if (isOurs(policy)) await this.#delete(policy.arn).catch(() => undefined);
  }

  async #delete(PolicyArn: string): Promise<void> {
    try {
      await this.#iam.call('DeletePolicy', { PolicyArn });
    } catch (error) {
      if (asFailure(error).reason !== 'InUse') throw error;
      // Each edit by hand has left a version.
      for (const version of (await this.#iam.list('ListPolicyVersions', 'Versions', { PolicyArn })) ?? [])
        if (version.IsDefaultVersion !== 'true')
          await this.#iam.call('DeletePolicyVersion', { PolicyArn, VersionId: textOf(version, 'VersionId') });
      await this.#iam.call('DeletePolicy', { PolicyArn });
    }
  }

  async #arnOf(UserName: string, name: string): Promise<string> {
    const user = element(await this.#iam.call('GetUser', { UserName }), 'User');
    const [, , , , account = ''] = textOf(user, 'Arn').split(':');
    return `arn:aws:iam::${account}:policy/${name}`;
  }
}
