// The product's tests are only as good as these are unkind.
import './stand-ins/aws.js';
import './stand-ins/cluster-autoscaler.js';
import './stand-ins/controllers.js';
import './stand-ins/karpenter.js';
import './stand-ins/kubelet.js';
import './stand-ins/launches.js';
import './stand-ins/pod-failures.js';
import './stand-ins/reboots.js';
import './stand-ins/timed.js';
