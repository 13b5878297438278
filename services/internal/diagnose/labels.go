package diagnose

import (
	"cmp"
	"strings"
)

// Label is a cause in a few words, such as "insufficient memory", for where its code would not be understood.
func Label(code string) string { return cmp.Or(labels[code], strings.ReplaceAll(code, "_", " ")) }

// labels has the codes that do not read well as they are.
var labels = map[string]string{
	CauseWebhookDenied:          "refused by an admission rule",
	CauseAdmissionSlow:          "admission is slow",
	CauseQuotaNeedsLimits:       "quota needs requests or limits",
	CauseLimitRange:             "outside a LimitRange",
	CausePodSecurity:            "refused by Pod Security",
	CausePodInvalid:             "pod spec is invalid",
	CauseQueued:                 "waiting in a queue",
	CauseQueueRefused:           "refused by its queue",
	CauseGang:                   "held by a batch scheduler",
	CauseNodeUnschedulable:      "node cordoned or unhealthy",
	CauseInsufficientCPU:        "insufficient CPU",
	CauseInsufficientGPU:        "insufficient GPU",
	CauseVolumeLimit:            "too many volumes on the node",
	CauseVolumeZone:             "volume is in another zone",
	CauseDeviceClaim:            "device claim not met",
	CauseTopologySpread:         "topology spread not met",
	CausePodAffinity:            "pod affinity not met",
	CauseNodeSelector:           "node selector not met",
	CauseHostPort:               "host port in use",
	CauseScaleUpRefused:         "scale-up refused",
	CauseScaleUpFailed:          "scale-up failed",
	CauseScaleUpTriggered:       "scale-up under way",
	CausePoolLimit:              "pool is at its limit",
	CauseImageNeverPull:         "image may not be pulled",
	CauseImageInvalidName:       "image name is invalid",
	CauseImageShortName:         "image name has no registry",
	CauseImagePolicy:            "image refused by a policy",
	CauseImagePlatform:          "image is for another platform",
	CauseImageRateLimited:       "image pull is rate limited",
	CauseRegistryTLS:            "registry TLS failed",
	CauseImageLibraryNamespace:  "image has no namespace",
	CauseImageUnauthorized:      "image pull not authorized",
	CauseImageLocalhostRegistry: "image is on localhost",
	CausePullStalled:            "image pull is taking long",
	CauseNodeRejected:           "rejected by its node",
	CauseVolumeMount:            "volume cannot be mounted",
	CauseNetworkSetup:           "network setup failed",
	CauseDeviceSetup:            "device is not prepared",
	CauseExecFailed:             "command cannot run",
	CauseContainerConfig:        "container cannot be configured",
	CauseStartStalled:           "making no progress",
	CauseHookFailed:             "lifecycle hook failed",
	CauseCrashLoop:              "container keeps exiting",
	CauseInitRunning:            "init container is still running",
	CauseInitFailed:             "init container failed",
	CauseReadinessGate:          "readiness gate is not met",
	CauseRuntimeTimeout:         "container runtime does not answer",
	CauseRuntimeFailed:          "container runtime failed",
	CauseUnknown:                "unrecognised cause",
}
