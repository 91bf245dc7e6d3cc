import type { TSchema } from '@sinclair/typebox';
import type { Check, Rule } from './builders.ts';
import { defined, isObject, type JsonObject } from '../values/json.ts';
import { KIND_NAMES, KINDS, type Kind } from '../kinds/definitions.ts';
import { GROUP, VERSION, type KubeObject } from '../resource.ts';
import { BINDING_FIELDS } from '../status.ts';
import { OFFER_COLUMNS, STORE_OFFER, StoreOfferStatus } from '../kinds/store-offer/store-offer.ts';
import { NO_SUBSTITUTION } from './substitution.ts';

/** A schema as Kubernetes takes it: no `additionalProperties: false`, and rules as CEL. */
function structural(schema: TSchema): JsonObject {
  const { rules, hint: _hint, additionalProperties, properties, items, ...rest } = schema as JsonObject;
  const validations = ((rules ?? []) as (Rule<unknown> | Check<unknown>)[]).flatMap((rule) =>
    typeof rule === 'function' || !rule.cel
      ? []
      : [defined({ rule: rule.cel, message: rule.message, fieldPath: rule.field && `.${rule.field}` })],
  );
  const fields = Object.entries((properties ?? {}) as Record<string, TSchema>);
  return defined({
    ...rest,
    properties: properties ? Object.fromEntries(fields.map(([name, field]) => [name, structural(field)])) : undefined,
    items: items ? structural(items as TSchema) : undefined,
    additionalProperties: isObject(additionalProperties) ? additionalProperties : undefined,
    'x-kubernetes-validations': validations.length ? validations : undefined,
  });
}

function asColumns(paths: Record<string, string>): JsonObject[] {
  // kubectl shows a date as the time since.
  return Object.entries(paths).map(([name, jsonPath]) => ({
    name,
    type: jsonPath.endsWith('At') ? 'date' : 'string',
    jsonPath,
  }));
}

function printerColumns(kind: Kind): JsonObject[] {
  return [
    ...asColumns({ ...KINDS[kind].columns, Phase: '.status.phase', Reason: '.status.reason' }),
    { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
  ];
}

/** A rule of the whole resource, because only the status, which no app team may write, can lift it. */
function storeRefRule({ properties }: TSchema): JsonObject | undefined {
  const { storeRef } = properties as Record<string, { properties: JsonObject } | undefined>;
  // The kinds that teams may have follow their data to another store.
  if (!storeRef || storeRef.properties.namespace) return undefined;
  const isSameAs = (other: string): string => `self.spec.storeRef.name == ${other}.name`;
  const isHandedOver = `has(oldSelf.status) && has(oldSelf.status.nextStoreRef) && ${isSameAs('oldSelf.status.nextStoreRef')}`;
  const isUnbound = `!has(oldSelf.status) || !(${BINDING_FIELDS.map((field) => `has(oldSelf.status.${field})`).join(' || ')})`;
  return {
    rule: `(${isSameAs('oldSelf.spec.storeRef')}) || (${isHandedOver}) || (${isUnbound})`,
    message:
      'storeRef is immutable once the resource has reached its store: create another resource, or have tenantry handover move this one',
    fieldPath: '.spec.storeRef',
  };
}

function schemaOf(kind: Kind, status: JsonObject): JsonObject {
  // An atomic spec has one manager, so applying a Tenant's child also removes fields added by hand.
  const spec = { ...structural(KINDS[kind].spec), ...(kind === 'Tenant' ? {} : { 'x-kubernetes-map-type': 'atomic' }) };
  const { description } = KINDS[kind].spec;
  const rule = storeRefRule(KINDS[kind].spec);
  const rules = rule && { 'x-kubernetes-validations': [rule] };
  return {
    openAPIV3Schema: { type: 'object', description, required: ['spec'], properties: { spec, status }, ...rules },
  };
}

type Names = { kind: string; plural: string; singular: string; categories?: string[] };

const names = (kind: string, plural: string): Names => ({ kind, plural, singular: kind.toLowerCase() });

/** The category lets `kubectl get tenantry` list the kind. */
const namesInCategory = (kind: Kind): Names => ({ ...names(kind, KINDS[kind].plural), categories: ['tenantry'] });

function definition(kindNames: Names, version: JsonObject): KubeObject {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    // Descriptions mention `${NAME}`, on which Flux's postBuild would stop.
    metadata: { name: `${kindNames.plural}.${GROUP}`, annotations: NO_SUBSTITUTION },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: kindNames,
      versions: [{ name: VERSION, served: true, storage: true, ...version }],
    },
  };
}

export function crdFor(kind: Kind): KubeObject {
  // Flux takes a resource with no status for healthy. This default says that nothing was observed yet.
  const status = { ...structural(KINDS[kind].status), default: { observedGeneration: -1 } };
  const age = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
  return definition(namesInCategory(kind), {
    subresources: { status: {} },
    additionalPrinterColumns: [...printerColumns(kind), age],
    schema: schemaOf(kind, status),
  });
}

/** With no status subresource, so that one write makes an offer whole. */
function offerCrd(): KubeObject {
  const { kind, plural } = STORE_OFFER;
  const { description } = StoreOfferStatus;
  const properties = { status: structural(StoreOfferStatus) };
  return definition(names(kind, plural), {
    additionalPrinterColumns: asColumns(OFFER_COLUMNS),
    schema: { openAPIV3Schema: { type: 'object', description, required: ['status'], properties } },
  });
}

export function allCrds(): KubeObject[] {
  return [...KIND_NAMES.map(crdFor), offerCrd()];
}

/** Crossplane's definition of the Tenant kind, used in place of its CRD. */
export function tenantXrd(): KubeObject {
  const status = structural(KINDS.Tenant.status);
  const { conditions: _definedByCrossplane, ...properties } = status.properties as JsonObject;
  return {
    apiVersion: 'apiextensions.crossplane.io/v2',
    kind: 'CompositeResourceDefinition',
    metadata: { name: `${KINDS.Tenant.plural}.${GROUP}`, annotations: NO_SUBSTITUTION },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: namesInCategory('Tenant'),
      defaultCompositionRef: { name: 'tenantry' },
      versions: [
        {
          name: VERSION,
          served: true,
          referenceable: true,
          additionalPrinterColumns: printerColumns('Tenant'),
          schema: schemaOf('Tenant', { ...status, properties }),
        },
      ],
    },
  };
}
