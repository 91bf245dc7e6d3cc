import type { Path, Problem } from '../../schemas/validation/builders.ts';
import { likelyMeant } from '../../schemas/validation/explain.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import { isKind, KIND_NAMES } from '../../schemas/kinds/definitions.ts';
import { API_VERSION, idOf, type KubeObject } from '../../schemas/resource.ts';
import { formatPath, validateResource } from '../../schemas/validation/validate.ts';
import { UserError } from '../../failures/user-error.ts';
import { displayName, filesAt, readText } from './files.ts';
import { checkInput, inputsUsedBy, isEncrypted, isMasked, withMergedData } from './inputs.ts';
import { lineFinder, parseDocuments } from './yaml-documents.ts';
import { unfilledIn, withCauses } from './variables.ts';
import { printable } from '../../text/terminal.ts';
import { CLAIMS, STORAGE_CLASSES, type StorageClass } from '../../schemas/claims/claim.ts';
import { STORE_OFFER } from '../../schemas/kinds/store-offer/store-offer.ts';

export interface Manifest {
  object: KubeObject;
  /** A problem as one line, with file, line and field. */
  locate(problem: Problem): string;
  /** Variables in it that nothing has filled in. */
  unfilled?: Problem[];
}

export interface Manifests {
  /** Valid resources of ours. */
  resources: Manifest[];
  /** Secrets and ConfigMaps. */
  inputs: Manifest[];
  namespaces: KubeObject[];
  /** ObjectBucketClaims and StorageClasses, whoever's they are. They are not checked yet. */
  claims: Manifest[];
  classes: Manifest[];
  errors: string[];
  /** In an earlier revision: what is no longer valid, and leaves no doubt about what was meant. */
  overlooked: string[];
  /** The ids of the Secrets and ConfigMaps whose values SOPS hides, and that no resource in the files uses. */
  skipped?: string[];
}

/** What the files must hold. `generated files` are those that a command wrote, in which every Secret matters. */
export type Expected = 'resources' | 'resources or claims' | 'anything' | 'generated files' | 'an earlier revision';

const OPERATOR_API_VERSION = 'rustfs.com/v1alpha1';
const TOP_FIELDS = ['apiVersion', 'kind', 'metadata', 'spec', 'status'];
const METADATA_FIELDS = [
  'name',
  'namespace',
  'labels',
  'annotations',
  'finalizers',
  'ownerReferences',
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'generateName',
  'selfLink',
];

function strayFields(object: JsonObject, known: string[], path: Path): Problem[] {
  return Object.keys(object)
    .filter((field) => !known.includes(field))
    .map((field) => {
      const meant = likelyMeant(field, known);
      return {
        path: [...path, field],
        message: `unknown field: ${meant ? `did you mean "${meant}"?` : 'check its indentation'}`,
      };
    });
}

function checkResource(document: JsonObject): Problem[] {
  const { apiVersion, kind, metadata } = document;
  if (apiVersion !== API_VERSION && apiVersion !== OPERATOR_API_VERSION)
    return [{ path: ['apiVersion'], message: `use ${API_VERSION}` }];
  if (typeof kind !== 'string' || !isKind(kind))
    return [{ path: ['kind'], message: `use one of ${KIND_NAMES.join(', ')}` }];
  const stray = [
    ...strayFields(document, TOP_FIELDS, []),
    ...strayFields(isObject(metadata) ? metadata : {}, METADATA_FIELDS, ['metadata']),
  ];
  const found =
    isObject(metadata) && typeof metadata.name === 'string'
      ? validateResource(kind, document as unknown as KubeObject)
      : undefined;
  // A misspelt "spec" is one mistake, not two.
  if (stray.length > 0 && (!found || !('spec' in document))) return stray;
  return [...stray, ...(found ?? [{ path: ['metadata', 'name'], message: 'is required, as text: add it' }])];
}

/** Takes out the fields that the API server would have pruned. Returns those, and the rules that the rest breaks. */
function overlook(document: JsonObject): Problem[] {
  const unknown = checkResource(document).filter(({ path, isUnknownField }) => path[0] === 'spec' && isUnknownField);
  for (const { path } of unknown) {
    const parent = path.slice(0, -1).reduce((value, step) => value[step] as JsonObject, document);
    delete parent[path.at(-1) ?? ''];
  }
  return [...unknown, ...checkResource(document).filter(({ breaksRule }) => breaksRule)];
}

function isNamespace(document: JsonObject): document is JsonObject & KubeObject {
  return document.apiVersion === 'v1' && document.kind === 'Namespace' && isObject(document.metadata);
}

function roleOf({ apiVersion, kind }: JsonObject): 'resources' | 'inputs' | 'claims' | 'classes' | undefined {
  if (apiVersion === CLAIMS.apiVersion && kind === CLAIMS.kind) return 'claims';
  if (apiVersion === STORAGE_CLASSES.apiVersion && kind === STORAGE_CLASSES.kind) return 'classes';
  if (apiVersion === 'v1' && (kind === 'Secret' || kind === 'ConfigMap')) return 'inputs';
  if (kind === STORE_OFFER.kind) return undefined;
  if (typeof apiVersion !== 'string') return typeof kind === 'string' && isKind(kind) ? 'resources' : undefined;
  const looksLikeOurs =
    apiVersion.includes('tenantry') ||
    (apiVersion.length > 18 && likelyMeant(apiVersion.split('/')[0] ?? '', ['tenantry.dev']));
  return looksLikeOurs || (apiVersion === OPERATOR_API_VERSION && kind === 'Tenant') ? 'resources' : undefined;
}

/** Every object in a document, through Lists and JSON arrays. */
function* objectsIn(value: unknown, path: Path): Generator<[JsonObject, Path]> {
  if (Array.isArray(value)) for (const [index, entry] of value.entries()) yield* objectsIn(entry, [...path, index]);
  if (!isObject(value)) return;
  const isList = typeof value.kind === 'string' && value.kind.endsWith('List') && Array.isArray(value.items);
  if (isList) yield* objectsIn(value.items, [...path, 'items']);
  else yield [value, path];
}

/** A Secret or ConfigMap whose values SOPS hides, with what to say if a resource needs it. */
interface UnreadInput {
  id: string;
  errors: string[];
  warnings: string[];
}

function asUnread(document: JsonObject, namespace: string, locate: Manifest['locate']): UnreadInput {
  const id = idOf({ ...document, metadata: { namespace, ...(document.metadata as object) } } as KubeObject);
  if (!isMasked(document)) return { id, errors: checkInput(document).map(locate), warnings: [] };
  const message = 'flux build has masked this Secret, so it is skipped';
  return { id, errors: [], warnings: [locate({ path: ['metadata', 'name'], message })] };
}

async function addFile(
  manifests: Manifests & { unread: UnreadInput[] },
  path: string,
  namespace: string,
  expected: Expected,
): Promise<void> {
  const file = displayName(path);
  const text = await readText(path);
  let lineOf: ((path: Path) => number) | undefined;
  for (const [document, at] of objectsIn(parseDocuments(text, file), [])) {
    if (isNamespace(document)) manifests.namespaces.push(document);
    const role = roleOf(document);
    if (!role) continue;
    const locate = (problem: Problem): string => {
      lineOf ??= lineFinder(text);
      return `${file}:${lineOf([...at, ...problem.path])}: ${formatPath(problem.path)}: ${problem.message}`;
    };
    if (role === 'claims' || role === 'classes') {
      const metadata = { name: '', namespace, ...(isObject(document.metadata) && document.metadata) };
      manifests[role].push({ object: { ...document, metadata, status: undefined } as KubeObject, locate });
      continue;
    }
    if (role === 'inputs' && (isMasked(document) || isEncrypted(document))) {
      manifests.unread.push(asUnread(document, namespace, locate));
      continue;
    }
    const overlooked = expected === 'an earlier revision' && role === 'resources' ? overlook(document) : [];
    manifests.overlooked.push(...overlooked.map(locate));
    const found = role === 'inputs' ? checkInput(document) : checkResource(document);
    const mistakes = found.filter(({ breaksRule }) => !breaksRule || overlooked.length === 0);
    const { problems, warnings: unfilled } = withCauses(mistakes, unfilledIn(document));
    for (const problem of problems) manifests.errors.push(locate(problem));
    if (problems.length > 0) continue;
    // A status in a file is a copy of some cluster's, and says nothing about now.
    const { status: _ignored, ...content } =
      role === 'inputs' ? withMergedData(document) : { ...document, apiVersion: API_VERSION };
    const object = { ...content, metadata: { namespace, ...(document.metadata as object) } } as KubeObject;
    manifests[role].push({ object, locate, unfilled });
  }
}

/** Says what is wrong with the Secrets and ConfigMaps that matter. Others may well be encrypted, or hold a script. */
function reportOnInputs(manifests: Manifests, unread: UnreadInput[], expected: Expected): void {
  const { resources, inputs, errors } = manifests;
  const doubtful = inputs.filter(({ unfilled = [] }) => unfilled.length > 0);
  const used = inputsUsedBy(doubtful.length + unread.length > 0 ? resources.map(({ object }) => object) : []);
  for (const { id, errors: found, warnings } of unread) {
    if (expected === 'generated files' || used.has(id)) {
      errors.push(...found);
      warnOf(warnings);
    } else (manifests.skipped ??= []).push(id);
  }
  if (expected === 'an earlier revision') return;
  const named = doubtful.filter(({ object }) => used.has(idOf(object)));
  warnOf([...resources, ...named].flatMap((manifest) => (manifest.unfilled ?? []).map((one) => manifest.locate(one))));
}

/** Reads files, folders and `-`. Every error in them is collected, and other kinds are skipped. */
export async function readManifests(
  paths: string[],
  namespace: string,
  expected: Expected = 'resources',
): Promise<Manifests> {
  const manifests: Manifests = {
    resources: [],
    inputs: [],
    namespaces: [],
    claims: [],
    classes: [],
    errors: [],
    overlooked: [],
  };
  const unread: UnreadInput[] = [];
  const files = new Set((await Promise.all(paths.map(filesAt))).flat());
  for (const file of files) {
    try {
      await addFile({ ...manifests, unread }, file, namespace, expected);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      manifests.errors.push(error.message);
    }
  }
  reportOnInputs(manifests, unread, expected);
  const { resources, errors, claims, classes } = manifests;
  const hasClaims =
    claims.length > 0 || classes.some(({ object }) => /tenantry/i.test(String((object as StorageClass).provisioner)));
  const needsResources = expected === 'resources' || (expected === 'resources or claims' && !hasClaims);
  if (needsResources && resources.length + errors.length === 0) {
    const hint = hasClaims ? '. Claims need a cluster: plan them with --cluster' : '';
    errors.push(`no Tenant or other ${API_VERSION} resource in ${paths.map(displayName).join(', ')}${hint}`);
  }
  return manifests;
}

/** An error for each object that an earlier manifest also defines. */
export function definedTwice(manifests: Manifest[]): string[] {
  const first = new Map(manifests.toReversed().map((manifest) => [idOf(manifest.object), manifest]));
  return manifests
    .filter((manifest) => first.get(idOf(manifest.object)) !== manifest)
    .map((one) =>
      one.locate({ path: ['metadata', 'name'], message: `this ${one.object.kind} is defined twice: keep one` }),
    );
}

const MOST_ERRORS_SHOWN = 1000;

export function stopOnErrors(errors: string[]): void {
  const distinct = [...new Set(errors)];
  const more = distinct.length > MOST_ERRORS_SHOWN ? [`and ${distinct.length - MOST_ERRORS_SHOWN} more`] : [];
  if (distinct.length > 0) throw new UserError(...distinct.slice(0, MOST_ERRORS_SHOWN), ...more);
}

export function warnOf(warnings: string[]): void {
  for (const warning of warnings.slice(0, MOST_ERRORS_SHOWN)) console.error(printable(`warning: ${warning}`));
}
