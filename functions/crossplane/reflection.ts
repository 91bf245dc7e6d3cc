import type { ReflectionService } from '@grpc/reflection';
import descriptor, { type IDescriptorProto, type IFileDescriptorSet } from 'protobufjs/ext/descriptor/index.js';
import { PACKAGE, protocolTypes } from './protocol.ts';

type Describable = { toDescriptor(edition: string): IFileDescriptorSet };

/** protobufjs has fields in camel case, and names a map's entry without the "Entry" that Go clients insist on. */
function withUsualNames({ field: fields = [], nestedType: entries = [] }: IDescriptorProto): void {
  for (const field of fields) {
    const entry = entries.find(({ name }) => name === field.typeName);
    if (entry) field.typeName = entry.name = `${entry.name}Entry`;
    field.jsonName = field.name;
    field.name = field.name?.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  }
}

export function describeService(): ConstructorParameters<typeof ReflectionService>[0] {
  const files = (protocolTypes() as unknown as Describable).toDescriptor('proto3').file;
  const imports = files.filter((file) => file.package !== PACKAGE).map(({ name }) => name);
  const fileDescriptorProtos = files.map((file) => {
    file.messageType?.forEach(withUsualNames);
    // protobufjs leaves out imports, which clients need.
    if (file.package === PACKAGE) file.dependency = imports;
    return Buffer.from(descriptor.FileDescriptorProto.encode(file).finish());
  });
  return { [PACKAGE]: { format: 'Protocol Buffer 3 EnumDescriptorProto', type: {}, fileDescriptorProtos } };
}
