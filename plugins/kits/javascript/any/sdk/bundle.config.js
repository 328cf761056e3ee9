// How jco bundles the plugin with its npm packages.

export default {
  external: [/^penstock:/, /^wasi:/],
  resolve: { mainFields: ["browser", "module", "main"] },
};
