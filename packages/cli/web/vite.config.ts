import react from "@vitejs/plugin-react";
import { defaultClientConditions, defineConfig } from "vite";

export default defineConfig({
  root: import.meta.dirname,
  plugins: [react()],
  resolve: { conditions: ["@turnwise/source", ...defaultClientConditions] },
  build: {
    outDir: "../dist/web",
    emptyOutDir: true,
    // The page's policy allows no inlined fonts, and it is loaded from this machine, where size matters little.
    assetsInlineLimit: 0,
    // One script, so that a file can be attached to a draft while the server is down.
    rolldownOptions: { output: { codeSplitting: false } },
    chunkSizeWarningLimit: 1500,
    reportCompressedSize: false,
    license: { fileName: "LICENSES.md" },
  },
});
