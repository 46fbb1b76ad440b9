// What a page can do that should stop a test.
import { labelOf } from "./input.js";
import { wrap } from "./wrap.js";

/** @import { GuardConfig, Report } from "./guard.js" */

/**
 * Keeps clicks and keys from activating the controls that the policy names.
 * @param {any} scope
 * @param {GuardConfig} config
 * @param {Report} report
 */
export function guardControls(scope, { controls }, report) {
  if (!controls?.length) return;
  /** @param {any} event */
  const check = (event) => {
    if (event.key && event.key !== "Enter" && event.key !== " ") return;
    const path = [event.submitter, ...event.composedPath()].filter((node) => node?.matches);
    for (const selector of controls) {
      const control = path.find((node) => node.matches(selector));
      if (!control) continue;
      event.preventDefault();
      event.stopImmediatePropagation();
      report("control", `"${labelOf(control)}" (${selector})`);
      return;
    }
  };
  const pointer = "pointerdown pointerup mousedown mouseup touchstart touchend click auxclick dblclick";
  for (const type of `${pointer} keydown keypress keyup submit`.split(" ")) {
    scope.addEventListener(type, check, { capture: true, passive: false });
  }
}

/**
 * Answers permission requests with a denial, so that the person sees no prompt and their choices stay as they are.
 * What the test has granted goes on.
 * @param {any} scope
 * @param {GuardConfig} config
 * @param {Report} report
 */
export function denyPermissions(scope, { grants }, report) {
  const { permissions } = scope.navigator;
  /** @type {(name: string) => Promise<boolean>} */
  const granted = async (name) => {
    const asking = (name === "media" ? ["camera", "microphone"] : [name]).map((name) => permissions?.query({ name }));
    return (await Promise.allSettled(asking)).some((/** @type {any} */ { value }) => value?.state === "granted");
  };
  /** @type {(owner: any, methods: string, name: string, answer?: (args: any[]) => unknown) => void} */
  const deny = (owner, methods, name, answer) => {
    for (const method of methods.split(" ")) {
      wrap(owner, method, (native, self, args) => {
        const refuse = () => {
          report("permission", name);
          return answer ? answer(args) : Promise.reject(new scope.DOMException("Permission denied", "NotAllowedError"));
        };
        return grants ? granted(name).then((yes) => (yes ? native.apply(self, args) : refuse())) : refuse();
      });
    }
  };
  deny(scope.Notification, "requestPermission", "notifications", async ([callback]) => {
    callback?.("denied");
    return "denied";
  });
  deny(scope.Geolocation?.prototype, "getCurrentPosition watchPosition", "geolocation", ([, onError]) => {
    queueMicrotask(() => onError?.({ code: 1, PERMISSION_DENIED: 1, message: "User denied Geolocation" }));
    return 0;
  });
  deny(scope.PushManager?.prototype, "subscribe", "notifications");
  deny(scope.MediaDevices?.prototype, "getUserMedia getDisplayMedia", "media");
  deny(scope.Clipboard?.prototype, "read readText", "clipboard-read");
  deny(scope.Navigator.prototype, "requestMIDIAccess", "midi");
  deny(scope.PaymentRequest?.prototype, "show", "payment");
  for (const type of ["USB", "HID", "Bluetooth", "Serial"]) {
    deny(scope[type]?.prototype, "requestDevice requestPort", "devices");
  }
}

/**
 * @param {any} scope
 * @param {Report} report
 */
export function watchForCaptcha(scope, report) {
  const widgets = `:is(.g-recaptcha, .h-captcha, .cf-turnstile):not(button, input, [data-size="invisible"]),
    iframe:is([src*="captcha" i], [src*="challenges.cloudflare.com"]):not([src*="size=invisible"]),
    input[name*="captcha" i]:not([type="hidden"], [type="checkbox"]), img[src*="captcha" i], #challenge-form, #captcha`;
  const later = scope.setTimeout.bind(scope);
  let due = false;
  const look = () => {
    due = false;
    if (![...scope.document.querySelectorAll(widgets)].some((widget) => widget.checkVisibility())) return;
    observer.disconnect();
    report("captcha", scope.location.origin + scope.location.pathname);
  };
  const observer = new scope.MutationObserver(() => {
    if (!due) later(look, 100);
    due = true;
  });
  scope.addEventListener("DOMContentLoaded", () => {
    observer.observe(scope.document, { childList: true, subtree: true });
    look();
  });
}
