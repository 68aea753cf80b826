"""Slurm's own keys, converted or not, so that a misspelt one can be told from a real one."""

from __future__ import annotations

from difflib import SequenceMatcher

from quarterdeck.engine.api.text import nearest

GENERAL = """
AccountingStorageBackupHost AccountingStorageEnforce AccountingStorageExternalHost
AccountingStorageHost AccountingStorageLoc AccountingStorageParameters AccountingStoragePass
AccountingStoragePort AccountingStorageTRES AccountingStorageType AccountingStorageUser
AccountingStoreFlags AccountingStoreJobComment AcctGatherEnergyType AcctGatherFilesystemType
AcctGatherInfinibandType AcctGatherInterconnectType AcctGatherNodeFreq AcctGatherProfileType
AllowSpecResourcesUsage AuthAltParameters AuthAltTypes AuthInfo AuthType BackupAddr BackupController
BatchStartTimeout BcastExclude BcastParameters BurstBufferParameters BurstBufferType CacheGroups
CertgenParameters CertgenType CertmgrParameters CertmgrType CheckpointType CliFilterParameters
CliFilterPlugins ClusterName CommunicationParameters CompleteWait ControlAddr ControlMachine
CoreSpecPlugin CpuFreqDef CpuFreqGovernors CredType CryptoType DataParserParameters DebugFlags
DefCpuPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode DefaultStorageHost DefaultStorageLoc
DefaultStoragePass DefaultStoragePort DefaultStorageType DefaultStorageUser DependencyParameters
DisableRootJobs DownNodes EioTimeout EnforcePartLimits Epilog EpilogMsgTime EpilogSlurmctld
EpilogTimeout ExtSensorsFreq ExtSensorsType FairShareDampeningFactor FastSchedule
FederationParameters FirstJobId FrontendName GetEnvTimeout GpuFreqDef GresTypes GroupUpdateForce
GroupUpdateTime HashPlugin HealthCheckInterval HealthCheckNodeState HealthCheckProgram
HttpParserType InactiveLimit InteractiveStepOptions JobAcctGatherFrequency JobAcctGatherParams
JobAcctGatherType JobCheckpointDir JobCompHost JobCompLoc JobCompParams JobCompPass JobCompPort
JobCompType JobCompUser JobContainerType JobCredentialPrivateKey JobCredentialPublicCertificate
JobFileAppend JobRequeue JobSubmitPlugins KeepAliveTime KillOnBadExit KillWait LaunchParameters
LaunchType Layouts LicenseParameters Licenses LogTimeFormat MCSParameters MCSPlugin MailDomain
MailProg MaxArraySize MaxBatchRequeue MaxDBDMsgs MaxJobCount MaxJobId MaxMemPerCPU MaxMemPerNode
MaxNodeCount MaxStepCount MaxTasksPerNode MemLimitEnforce MessageTimeout MetricsType MinJobAge
MpiDefault MpiParams MsgAggregationParams NamespaceType NodeFeaturesPlugins NodeName NodeSet
OverTimeLimit PartitionName PlugStackConfig PluginDir PowerParameters PowerPlugin PrEpParameters
PrEpPlugins PreemptExemptTime PreemptMode PreemptParameters PreemptType PriorityCalcPeriod
PriorityDecayHalfLife PriorityFavorSmall PriorityFlags PriorityMaxAge PriorityParameters
PrioritySiteFactorParameters PrioritySiteFactorPlugin PriorityType PriorityUsageResetPeriod
PriorityWeightAge PriorityWeightAssoc PriorityWeightFairshare PriorityWeightJobSize
PriorityWeightPartition PriorityWeightQOS PriorityWeightTRES PrivateData ProctrackType Prolog
PrologEpilogTimeout PrologFlags PrologSlurmctld PrologTimeout PropagatePrioProcess
PropagateResourceLimits PropagateResourceLimitsExcept RebootProgram ReconfigFlags RequeueExit
RequeueExitHold ResumeFailProgram ResumeProgram ResumeRate ResumeTimeout ResvEpilog ResvOverRun
ResvProlog ReturnToService RoutePlugin SallocDefaultCommand SbcastParameters SchedulerAuth
SchedulerParameters SchedulerPort SchedulerRootFilter SchedulerTimeSlice SchedulerType
ScronParameters SelectType SelectTypeParameters SlurmSchedLogFile SlurmSchedLogLevel SlurmUser
SlurmctldAddr SlurmctldDebug SlurmctldHost SlurmctldLogFile SlurmctldParameters SlurmctldPidFile
SlurmctldPlugstack SlurmctldPort SlurmctldPrimaryOffProg SlurmctldPrimaryOnProg SlurmctldSyslogDebug
SlurmctldTimeout SlurmdDebug SlurmdLogFile SlurmdParameters SlurmdPidFile SlurmdPlugstack SlurmdPort
SlurmdSpoolDir SlurmdSyslogDebug SlurmdTimeout SlurmdUser SrunEpilog SrunPortRange SrunProlog
StateSaveLocation SuspendExcNodes SuspendExcParts SuspendExcStates SuspendProgram SuspendRate
SuspendTime SuspendTimeout SwitchParameters SwitchType TCPTimeout TLSParameters TLSType TaskEpilog
TaskPlugin TaskPluginParam TaskProlog TmpFS TopologyParam TopologyPlugin TrackWCKey TreeWidth
UnkillableStepProgram UnkillableStepTimeout UrlParserType UsePAM VSizeFactor WaitTime X11Parameters
"""
NODE = """
BcastAddr Boards CPUs CoreSpecCount CoresPerSocket CpuBind CpuSpecList Feature Features Gres
MemSpecLimit NodeAddr NodeHostname NodeName Parameters Port Procs RealMemory Reason
RestrictedCoresPerGPU Sockets SocketsPerBoard State TRESWeights ThreadsPerCore TmpDisk Topology
Weight
"""
PARTITION = """
AllocNodes AllowAccounts AllowGroups AllowQos Alternate CpuBind DefCpuPerGPU DefMemPerCPU
DefMemPerGPU DefMemPerNode Default DefaultTime DenyAccounts DenyQos DisableRootJobs Exclusive
ExclusiveTopo ExclusiveUser GraceTime Hidden LLN MaxCPUsPerNode MaxCPUsPerSocket MaxMemPerCPU
MaxMemPerNode MaxNodes MaxTime MinNodes Nodes OverSubscribe OverTimeLimit PartitionName
PowerDownOnIdle PreemptMode Priority PriorityJobFactor PriorityTier QOS ReqResv ResumeTimeout
RootOnly SelectTypeParameters Shared State SuspendTime SuspendTimeout TRESBillingWeights Topology
"""
NODE_SET = "Feature NodeSet Nodes"
GRES = "AutoDetect CPUs Cores Count File Files Flags Link Links MultipleFiles Name NodeName Type"
TOPOLOGY = "BlockName BlockSizes LinkSpeed Nodes SwitchName Switches"
_FRONT_END = "AllowGroups AllowUsers DenyGroups DenyUsers FrontendAddr"
_REAL = frozenset(
    " ".join((GENERAL, NODE, PARTITION, NODE_SET, GRES, TOPOLOGY, _FRONT_END)).lower().split()
)


def meant(key: str, among: str) -> str | None:
    """The one of those keys that this is a slip for.

    Slurm's keys resemble each other, and each release adds some. So it is off by a letter or two.
    """
    if (key := key.lower()) in _REAL or not (guess := nearest(key, among.split())):
        return None
    blocks = SequenceMatcher(None, key[:100], guess.lower()).get_matching_blocks()
    slips = max(len(key), len(guess)) - sum(block.size for block in blocks)
    return guess if slips <= (1 if len(guess) < 8 else 2) else None
